"""The lines of a preset for classes, sizes and labels, on each Python and with no framework."""

import pytest

from harness import WORKLOADS, Target, Tracer, trace

ENGINE = """\
pipeline   inherits Engine
whole      call pipeline.step = step
whole      call pipeline.queued_step = step
method     call scheduler.schedule = schedule
component  call executor.execute = model
size       batch.tokens
component  call pipeline.result = wait
"""

SESSIONS = """\
when import small_engine
component class Session.run = session/{$self.path}
"""

CHAT = """\
pipeline inherits Chat
whole    call pipeline.answer = answer
size     prompt text
method   class Tokenizer.__call__ = tokenize
method   class Tokenizer.decode = detokenize
"""

NODES = """\
whole     py __main__:handle
size      text
component py __main__:visit = node/{$node}
"""

FRONT_END = """\
name   chat
when import front_end
prompt py front_end:FrontEnd.add
size   request.tokens
id     request.request_id.value
output py front_end:FrontEnd.emit = emit
size   outputs.tokens
id     outputs.request_id.value
"""


@pytest.fixture
def front_end(python):
    with Target(python, WORKLOADS / "front_end.py") as started:
        yield started


@pytest.fixture
def server(python):
    with Target(python, WORKLOADS / "small_engine.py") as started:
        yield started


@pytest.fixture
def presets(tmp_path):
    def write(*texts):
        paths = [tmp_path / f"own{number}.preset" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_text(text)
        return ["--preset", ",".join(map(str, paths))]

    return write


@pytest.mark.parametrize(("method", "is_pickled"), [("step", 0), ("queued_step", 1)])
def test_either_whole_labelled_stages_and_an_attributes_size(
    server, engine, presets, method, is_pickled
):
    server.run("build", "Engine")
    made, report = trace(server, presets(ENGINE), "step", method, is_pickled, *[1] * 30, 300)
    report.assert_truthful({"Engine": made})
    assert report.calls("Engine") == made and report["health"]["engine"] == engine
    assert {row["name"] for row in report["components"]} == {"model", "wait"}
    assert report["slowest"][0]["shape"] == "300" and "SECRET" not in str(report)


@pytest.mark.parametrize("kind", ["str", "keyword"])
def test_methods_of_classes_and_a_model_of_another_preset(server, engine, presets, kind):
    server.run("build", "Chat")
    made, report = trace(server, presets(CHAT, SESSIONS), "answer", kind, *[2] * 20, 200)
    made["session/vad/model.onnx"] = made.pop("session")
    report.assert_truthful({"Chat": made})
    assert report["summary"]["ops_ns"] == report.row("session/vad/model.onnx")["total_ns"]
    assert report["slowest"][0]["shape"] == "200" and "SECRET" not in str(report)
    assert report["health"]["engine"] == engine


def test_models_need_no_pipeline_and_go_by_their_files(server, engine, presets):
    _, report = trace(server, presets(SESSIONS), "run_sessions")
    names = ["vad/model.onnx", "an--encoder/model.onnx", "?"]
    assert report.calls() == {f"session/{name}": calls for calls, name in enumerate(names, 1)}
    report.assert_exact()


def test_a_row_for_each_class_of_an_argument(server, engine, presets):
    made, report = trace(server, presets(NODES), "handle_all")
    assert report.calls("own0") == made | {"handle": 16}
    assert report["slowest"][0]["shape"] == "300"
    report.assert_exact()


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (ENGINE.replace("r.execute", "r.launch"), "executor has no launch, which the preset own0"),
        (ENGINE.replace("step =", "tick ="), "Engine has no tick, which the preset own0 takes"),
        (
            "when import small_engine\nwhole py __main__:step\nmethod py __main__:Engine.tick",
            "this version of own0 has no __main__:Engine.tick",
        ),
    ],
    ids=["attribute", "whole", "pattern"],
)
def test_a_version_that_lacks_a_function_gets_a_note(any_python, presets, text, note):
    with Target(any_python, WORKLOADS / "small_engine.py") as server:
        server.run("build", "Engine")
        _, report = trace(server, presets(text), "step", "step", 0, 200)
    assert any(note in each for each in report["notes"]), report["notes"]
    assert report["functions"][0]["name"] == "work"


@pytest.mark.parametrize("kind", ["Plain", "Slotted", "Pickled", "Wide"])
def test_the_tokens_of_prompts_that_share_steps(front_end, engine, presets, kind):
    with Tracer(front_end.pid, *presets(FRONT_END)) as tracer:
        front_end.run("add", kind, 5, 900)
        front_end.run("steps", kind, 10, 1, 0)
        front_end.run("spin", 300)
        front_end.run("add", kind, 7)
        front_end.run("step", kind)
        front_end.run("steps", kind, 20, 1, 3, 1)
        report = tracer.report()
    made, (generation,) = front_end.run("truth"), report["generation"]
    report.assert_truthful({None: {"FrontEnd.add": 3, "emit": 31}})
    counts = {name: made[name] for name in ("requests", "prompt_tokens", "output_tokens")}
    assert generation == generation | counts | {"pipeline": "chat"}
    for wait in ("first_token", "between_tokens"):
        assert generation[wait]["calls"] == made[wait]
        assert generation[wait]["total_ns"] == pytest.approx(made[f"{wait}_ns"], rel=0.02, abs=2e7)
    assert "SECRET" not in str(report)


def test_a_prompt_from_before_the_attach_has_only_its_output_counted(front_end, presets):
    front_end.run("add", "Plain", 5)
    _, report = trace(front_end, presets(FRONT_END), "steps", "Plain", 4, 1)
    (generation,) = report["generation"]
    assert generation == generation | {"requests": 0, "prompt_tokens": 0, "output_tokens": 4}
    assert generation["between_tokens"]["calls"] == 3


@pytest.mark.parametrize(("prompts", "tokens"), [(1024, 1024), (1025, None)])
def test_a_step_with_too_many_prompts_gives_no_count(front_end, presets, prompts, tokens):
    _, report = trace(front_end, presets(FRONT_END), "crowd", prompts)
    assert report["generation"][0]["output_tokens"] == tokens


@pytest.mark.parametrize(
    ("name", "other", "unknown"),
    [("request.tokens", "request.ids", "prompt"), ("outputs.tokens", "outputs.ids", "output")],
)
def test_nor_does_an_attribute_that_is_missing(front_end, presets, name, other, unknown):
    _, report = trace(front_end, presets(FRONT_END.replace(name, other)), "crowd", 3)
    assert report["generation"][0][f"{unknown}_tokens"] is None


def test_nor_does_a_prompt_that_has_been_forgotten(front_end, presets):
    _, report = trace(front_end, [*presets(FRONT_END), "--engine", "uprobe"], "backlog", 33_000)
    (generation,) = report["generation"]
    assert (generation["prompt_tokens"], generation["output_tokens"]) == (None, 1)


def test_nor_do_outputs_that_are_too_many_for_a_watchpoint(watchable_python, presets):
    with Target(watchable_python, WORKLOADS / "front_end.py") as front_end:
        _, report = trace(front_end, [*presets(FRONT_END), "--engine", "watch"], "flood", 3000)
    assert report.row("emit")["coverage"] != "exact"
    assert report["generation"][0]["output_tokens"] is None


def test_a_front_end_that_lacks_a_function_gets_a_note(front_end, presets):
    _, report = trace(front_end, presets(FRONT_END.replace(".emit", ".send")), "crowd", 3)
    assert any("has no front_end:FrontEnd.send" in note for note in report["notes"])

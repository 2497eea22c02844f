"""The lines of a preset for classes, sizes and labels, on each Python and with no framework."""

import pytest

from harness import WORKLOADS, Target, trace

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

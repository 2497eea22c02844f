"""transformers with no flags, against the workload's own counts and a streamer's clock."""

import os
import re
import sys

import pytest

from harness import WORKLOADS, Report, Target, Tracer, execprof, trace

# From make test-runtimes: an interpreter, and a path that has transformers 4.57.
VERSIONS = {"newest": f"{sys.executable},"}
if "PIPELINES_ON_0_35" in os.environ:
    VERSIONS["4.57"] = os.environ["PIPELINES_ON_0_35"]
EACH_TOKEN = ["component/model", "process logits", "sample", "check for the end"]


@pytest.fixture(scope="module", params=VERSIONS)
def server(request):
    python, path = VERSIONS[request.param].split(",")
    env = os.environ | {"PYTHONPATH": path, "OMP_NUM_THREADS": "1"}
    with Target(python, WORKLOADS / "generating.py", env=env) as started:
        yield started


def counts(report):
    keys = ("pipeline", "requests", "prompt_tokens", "output_tokens")
    return [tuple(each[key] for key in keys) for each in report["generation"]]


@pytest.mark.parametrize(("name", "prompt"), [("gpt2", 7), ("own", 7), ("t5", 7), ("whisper", 1)])
def test_rows_and_tokens_of_any_model(server, name, prompt):
    model = server.run("load", name)
    own, report = trace(server, [], "generate", name, 12, 6, 2)
    expected = {"generate": 12, "prefill": 12, "decode": 60} | dict.fromkeys(EACH_TOKEN, 72)
    expected |= {"component/model": own["forwards"], "component/encoder": own["encodings"]}
    assert report.calls(model) == {row: calls for row, calls in expected.items() if calls}
    assert counts(report) == [(model, 12, 12 * 2 * prompt, 12 * 2 * 6)]
    assert report["slowest"][0]["shape"] == ("2x80x100" if name == "whisper" else "2x7")
    report.assert_exact()


@pytest.mark.usefixtures("priority")
def test_times_agree_with_a_streamers_clock(server, engine, tmp_path):
    server.run("load", "llama")
    server.run("generate", "llama", 1, 2)
    arguments = ["--metrics", tmp_path / "a.prom"]
    own, report = trace(server, arguments, "generate", "llama", 3, 4, 1, 1, 50)
    (generation,) = report["generation"]
    assert generation["first_token"]["total_ns"] == pytest.approx(own["first_ns"], rel=0.02)
    assert generation["between_tokens"]["total_ns"] == pytest.approx(own["between_ns"], rel=0.02)
    rate = 12e9 / (own["first_ns"] + own["between_ns"])
    assert generation["tokens_per_second"] == pytest.approx(rate, rel=0.02)
    assert report["summary"]["ops_ns"] == pytest.approx(own["model_ns"], rel=0.02)
    metrics = (tmp_path / "a.prom").read_text()
    for series in [
        r'time_to_first_token_seconds_count\{.*model="LlamaForCausalLM"\} 3',
        r"time_per_output_token_seconds_count\{.*\} 9",
        r'token_usage_total\{.*gen_ai_token_type="input"\} 21',
        r'token_usage_total\{.*gen_ai_token_type="output"\} 12',
    ]:
        assert re.search(rf"^execprof_gen_ai_\w+_{series}$", metrics, re.M), series


@pytest.mark.usefixtures("priority")
def test_a_chat_server_with_a_thread_for_each_request(server, engine, tmp_path):
    model = server.run("load", "llama")
    lengths = [3] * 15 + [8000]
    with Tracer(server.pid) as tracer:
        decodes = server.run("chat", *lengths)
        (saved := tmp_path / "run.json").write_text(tracer.text())
    report = Report.load(saved)
    report.assert_exact()
    assert report.calls() == {"chat template": 16, "tokenize": 16}
    assert report.calls(model)["detokenize"] == decodes
    assert counts(report) == [(model, 16, sum(lengths), 16 * 5)]
    (long,) = (each for each in report["slowest"] if each["size"] == 8000)
    assert long["explanation"] == "a prompt of 8000 tokens, against the usual 3"
    assert re.search(rf"\n{model} +16 +8045 +80 ", execprof("report", saved).stdout)
    assert "w2" not in saved.read_text()


def test_beams_and_guesses_count_as_the_tokens_that_come_out(server):
    model = server.run("load", "llama")
    _, report = trace(server, [], "generate", "llama", 2, 5, 2, 3)
    assert counts(report) == [(model, 2, 2 * 2 * 7, 2 * 2 * 5)]
    tokens, report = trace(server, [], "assisted", 20)
    assert counts(report) == [(model, 1, 7, tokens)]


def test_a_pipeline_that_is_built_while_tracing(server):
    model = server.run("load", "llama")
    decodes, report = trace(server, [], "through_a_pipeline", 3)
    assert report.calls("TextGenerationPipeline") == {
        "pipeline": 3,
        "tokenize": 3,
        "detokenize": decodes,
    }
    assert report.calls(model)["decode"] == 9 and report["summary"]["requests"] == 3
    assert counts(report) == [(model, 3, 9, 12)]


def test_a_model_that_is_built_while_tracing(server):
    server.run("load", "gpt2")
    _, report = trace(server, ["--engine", "uprobe"], "generate", "llama", 2, 3)
    assert counts(report) == [("LlamaForCausalLM", 2, 14, 6)]
    report.assert_exact()


def test_an_attach_in_the_middle_of_a_generation(server, engine):
    model = server.run("load", "llama")
    server.run("interrupted", 3, 4)
    with Tracer(server.pid) as tracer:
        server.run("go on")
        report = tracer.report()
    calls = report.calls(model)
    assert (calls["generate"], calls["prefill"], calls["decode"]) == (1, 1, 3 + 6)
    assert counts(report) == [(model, 1, 7, 4 + 7)]
    assert report["generation"][0]["first_token"]["calls"] == 1
    report.assert_exact()


def test_a_model_that_is_only_called_is_the_request(server):
    model = server.run("load", "llama")
    _, report = trace(server, [], "score", 5)
    assert report["summary"]["requests"] == report.module(model)["calls"] == 5
    assert report["generation"] == []

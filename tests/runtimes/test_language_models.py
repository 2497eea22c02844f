"""transformers on published models, behind a web server, from the PID alone."""

import os
import sys

import pytest

from harness import WORKLOADS, Target, trace, trace_command

VERSIONS = {"newest": "", "4.57": os.environ["OLD_TRANSFORMERS_PATH"]}


@pytest.fixture(scope="module", params=VERSIONS)
def env(request):
    path = os.pathsep.join(filter(None, [VERSIONS[request.param], os.environ["FASTAPI_PATH"]]))
    return os.environ | {"PYTHONPATH": path, "OMP_NUM_THREADS": "1"}


@pytest.fixture(scope="module")
def server(env):
    with Target(sys.executable, WORKLOADS / "chat_server.py", env=env) as started:
        yield started


@pytest.mark.parametrize("model", ["HuggingFaceTB/SmolLM2-135M-Instruct", "google/flan-t5-small"])
def test_tokens_and_their_times_are_the_streamers(server, model):
    server.run("ask", model, 1)
    own, report = trace(server, ["--engine", "watch"], "ask", model, 5, 40, 10)
    (generation,) = report["generation"]
    assert generation["requests"] == report.calls()["tokenize"] == 3
    for key in ("prompt_tokens", "output_tokens"):
        assert generation[key] == own[key]
    for key in ("first_token", "between_tokens"):
        assert generation[key]["total_ns"] == pytest.approx(own[key], rel=0.02)
    steps = {"generate": 3, "prefill": 3, "decode": 21, "component/model": 24}
    report.assert_truthful({generation["pipeline"]: steps})
    assert report["health"]["engine"] == "watch" and "marmalade" not in str(report)


def test_the_tax_of_a_pipeline_for_speech(server):
    server.run("transcribe", 1)
    clocks, report = trace(server, [], "transcribe", 2)
    whole = clocks.pop("pipeline")["ns"]
    calls = {name: clock["calls"] for name, clock in clocks.items()}
    report.assert_truthful({"WhisperForConditionalGeneration": calls})
    assert report.calls("AutomaticSpeechRecognitionPipeline")["extract features"] == 2
    tax = 1 - sum(clock["ns"] for clock in clocks.values()) / whole
    assert report["summary"]["framework_tax"] == pytest.approx(tax, abs=0.01)


def assert_generated(report, requests, tokens):
    (generation,) = report["generation"]
    counts = [generation[key] for key in ("requests", "prompt_tokens", "output_tokens")]
    assert counts == [requests, requests * 7, requests * tokens]
    steps = {"prefill": requests, "decode": requests * (tokens - 1)}
    rows = {"generate": requests, "component/model": requests * tokens} | steps
    report.assert_truthful({"LlamaForCausalLM": rows})


def test_a_command_is_traced_from_its_first_token(env, tmp_path):
    command = [sys.executable, WORKLOADS / "generating.py"]
    report = trace_command(tmp_path, [], *command, input="generate llama 3 5\n", env=env)
    assert_generated(report, 3, 5)


def test_a_static_cache_with_torch_compile(env):
    with Target(sys.executable, WORKLOADS / "generating.py", env=env) as target:
        target.run("compiled", 1, 5)
        _, report = trace(target, ["--engine", "watch"], "compiled", 100, 5)
    assert_generated(report, 100, 5)
    assert report["health"]["engine"] == "watch"

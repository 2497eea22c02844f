"""The preset on vLLM's engine core and its front end, from the PID alone."""

import os
import sys

import pytest

from harness import WORKLOADS, Target, trace

SETTINGS = {
    "VLLM_TARGET_DEVICE": "cpu",
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_LOGGING_STREAM": "ext://sys.stderr",
    "TVM_FFI_DISABLE_TORCH_C_DLPACK": "1",  # or importing it runs a compiler
    "HF_HUB_OFFLINE": "1",
    "OMP_NUM_THREADS": "1",
}


def start(folders):
    env = os.environ | SETTINGS | {"PYTHONPATH": os.environ["VLLM_PATH"]}
    return Target(sys.executable, WORKLOADS / "vllm_engine.py", folders.mktemp("model"), env=env)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with start(tmp_path_factory) as started:
        yield started


@pytest.fixture(scope="module")
def front_end(tmp_path_factory):
    with start(tmp_path_factory) as started:
        started.run("start_server")
        started.run("stream_together", 2, 5)
        yield started
        started.run("stop_server")


@pytest.mark.parametrize("step", ["step", "step_with_batch_queue"])
def test_a_step_is_split_and_has_its_tokens_as_its_size(server, engine, step):
    assert server.run("build", step) == step
    own, report = trace(server, [], "generate", 10, *[5] * 6, 900)
    clocks, batches = own["clocks"], len(own["sizes"])
    assert own["tokens"] == 70 and report["health"]["engine"] == engine
    each_batch = dict.fromkeys(["schedule", "model", "output", "wait for the model"], batches)
    truth = {"step": own["steps"], "sample": clocks["sample"]["calls"]} | each_batch
    report.assert_truthful({"EngineCore": truth})
    assert report["summary"]["ops_ns"] > sum(clock["inside"] for clock in clocks.values())
    assert report["summary"]["ops_ns"] == sum(row["total_ns"] for row in report["components"])
    assert report["slowest"][0]["shape"] == "900"


def test_the_front_end_has_its_clients_tokens_and_waits(front_end, engine):
    made, report = trace(front_end, [], "stream_together", 200, 700, 300, 400, 500)
    (generation,) = report["generation"]
    for count in ("requests", "prompt_tokens", "output_tokens"):
        assert generation[count] == made[count]
    for wait in ("first_token", "between_tokens"):
        assert generation[wait]["total_ns"] == pytest.approx(made[wait], rel=0.02)
    assert set(report.calls_by_process("add request")) == {front_end.pid}
    assert front_end.pid not in report.calls_by_process("step")
    report.assert_exact()

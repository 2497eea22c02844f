"""`max serve` on the CPU, from the PID of its front end alone."""

import functools
import json
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request

import pytest

from harness import PATIENCE, Tracer, children_of

TINY_MODEL = """if True:
    import sys, transformers
    tokenizer = transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    tokenizer.save_pretrained(sys.argv[1])
    config = transformers.LlamaConfig(
        vocab_size=len(tokenizer), hidden_size=64, intermediate_size=64, num_hidden_layers=1,
        num_attention_heads=1,
    )
    transformers.LlamaForCausalLM(config).save_pretrained(sys.argv[1])"""


def post(port, model, prompt, tokens, stream=False):
    body = {"model": model, "prompt": prompt, "max_tokens": tokens, "ignore_eos": True}
    request = urllib.request.Request(
        f"http://127.0.0.1:{port}/v1/completions",
        json.dumps(body | {"stream": stream}).encode(),
        {"Content-Type": "application/json"},
    )
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return direct.open(request, timeout=PATIENCE)


def complete(ask, prompt):
    with ask(prompt, 8) as response:
        return json.load(response)["usage"]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    model = str(tmp_path_factory.mktemp("model"))
    subprocess.run([sys.executable, "-c", TINY_MODEL, model], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    env = os.environ | {
        "MAX_SERVE_HOST": "127.0.0.1",
        "MAX_SERVE_DISABLE_TELEMETRY": "1",  # and the server of metrics
        "MODULAR_TELEMETRY_ENABLED": "false",
        "HF_HUB_OFFLINE": "1",
    }
    argv = [os.environ["MAX_SERVE"], "serve", "--model", model]
    argv += ["--port", str(port), "--devices", "cpu", "--quantization-encoding", "float32"]
    argv += ["--max-length", "256", "--max-batch-size", "1"]
    with subprocess.Popen(argv, env=env, start_new_session=True) as process:
        try:
            while process.poll() is None:
                with socket.socket() as client:
                    if not client.connect_ex(("127.0.0.1", port)):
                        break
                time.sleep(0.5)
            ask = functools.partial(post, port, model)
            complete(ask, "warm")
            yield process.pid, ask
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def test_the_workers_batches_are_the_tokens_that_the_client_gets(server, engine):
    pid, ask = server
    with Tracer(pid) as tracer:
        # Each test has prompts of its own, or the server would have their starts cached.
        usages = [complete(ask, engine + " a" * words) for words in (3, 3, 3, 200)]
        report = tracer.report()
    tokens = sum(usage["completion_tokens"] for usage in usages)
    rows = ["batch", "model", "prepare inputs", "launch", "sample"]
    report.assert_truthful({"TokenGenerationScheduler": dict.fromkeys(rows, tokens)})
    assert set(report.calls_by_process("batch")) <= set(children_of(pid))
    sizes = {"1", None, *(str(usage["prompt_tokens"]) for usage in usages)}
    assert {None} != {request["shape"] for request in report["slowest"]} <= sizes
    (generation,) = report["generation"]
    prompts = sum(usage["prompt_tokens"] for usage in usages)
    assert generation == generation | {"requests": 4, "prompt_tokens": prompts}
    assert generation["output_tokens"] == tokens


def test_the_time_between_tokens_is_a_streaming_clients(server, engine):
    pid, ask = server
    with Tracer(pid) as tracer:
        with ask(f"a stream for {engine}", 240, stream=True) as response:
            arrivals = [time.monotonic_ns() for line in response if line.startswith(b"data: {")]
        (generation,) = tracer.report()["generation"]
    between = generation["between_tokens"]
    assert between["calls"] == 239
    assert between["total_ns"] == pytest.approx(arrivals[-1] - arrivals[0], rel=0.02)

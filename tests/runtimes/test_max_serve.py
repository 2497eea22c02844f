"""`max serve` on the CPU, from the PID of its front end alone."""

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


def complete(port, model, prompt, tokens):
    body = {"model": model, "prompt": prompt, "max_tokens": tokens, "ignore_eos": True}
    request = urllib.request.Request(
        f"http://127.0.0.1:{port}/v1/completions",
        json.dumps(body).encode(),
        {"Content-Type": "application/json"},
    )
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(request, timeout=PATIENCE) as response:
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
            complete(port, model, "warm", 2)
            yield process.pid, lambda prompt: complete(port, model, prompt, 8)
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def test_the_workers_batches_are_the_tokens_that_the_client_gets(server, engine):
    pid, ask = server
    with Tracer(pid) as tracer:
        # Each test has prompts of its own, or the server would have their starts cached.
        usages = [ask(engine + " a" * words) for words in (3, 3, 3, 200)]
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

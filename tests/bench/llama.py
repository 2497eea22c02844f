"""llama.cpp's server, on a model with the shape of SmolLM2-135M."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean, median

from figures import show
from harness import ROOT, Tracer
from llama_server import Server, write_model

PROMPT = "word " * 20
TOKENS = 32
PAIRS = 8


def time_request(server):
    begin = time.monotonic_ns()
    server.complete(PROMPT, TOKENS, cache_prompt=False)
    return time.monotonic_ns() - begin


def slowdown(servers, *arguments):
    """The twins take turns, request by request, and each is traced for half of the rounds."""
    ratios = []
    for traced, plain in [servers, servers[::-1]] * 2:
        with Tracer(traced.pid, *arguments):
            pairs = [(time_request(traced), time_request(plain)) for _ in range(PAIRS)]
        ratios.append(median(ours / theirs for ours, theirs in pairs))
    return geometric_mean(ratios)


def errors(server, number):
    """Of the time to the first token and between tokens, in percent of a streaming client's."""
    with Tracer(server.pid) as tracer:
        begin = time.monotonic_ns()
        times = list(server.stream(f"{number} {PROMPT * 4}", 4 * TOKENS))
        (generation,) = tracer.report()["generation"]
    return (
        100 * (generation["first_token"]["total_ns"] / (times[0] - begin) - 1),
        100 * (generation["between_tokens"]["total_ns"] / (times[-1] - times[0]) - 1),
    )


def llama():
    """llama-server, with random weights in the shape of SmolLM2-135M."""
    find = [ROOT / "scripts/find-runtimes", sys.executable, "llama"]
    paths = dict(word.split("=") for word in subprocess.check_output(find, text=True).split())
    threads = min(len(os.sched_getaffinity(0)), 4)
    with tempfile.TemporaryDirectory() as directory, contextlib.ExitStack() as stack:
        model = write_model(Path(directory) / "random.gguf", paths["GGUF_PATH"], "smollm2")
        servers = [
            stack.enter_context(
                Server(paths["LLAMA_PREFIX"], model, "--parallel", 1, threads=threads)
            )
            for _ in range(2)
        ]
        timings = [server.complete(PROMPT, TOKENS)["timings"] for server in servers]
        show("a token", timings[-1]["predicted_per_token_ms"], "ms")
        show("slowdown", slowdown(servers), "x", at_most=1.03)
        show("slowdown with the operators", slowdown(servers, "--preset", "llama.cpp-ops"), "x")
        first, between = zip(*(errors(servers[0], number) for number in range(3)), strict=True)
    show("first token, against a client's clock", median(first), "%", at_most=2, at_least=-2)
    show("between tokens, against the same", median(between), "%", at_most=2, at_least=-2)

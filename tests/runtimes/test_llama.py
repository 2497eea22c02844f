"""llama.cpp itself, with a small model of random weights, against its own counts and clocks."""

import os
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import ROOT, Report, Tracer, execprof
from llama_server import Server, write_model

PREFIX = os.environ["LLAMA_PREFIX"]
OLD_PREFIX = os.environ["OLD_LLAMA_PREFIX"]  # it has no llama_batch_allocr to read
builds = pytest.mark.parametrize("prefix", [PREFIX, OLD_PREFIX], ids=["new", "old"])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("llama") / "random.gguf", os.environ["GGUF_PATH"])


def run(directory, arguments, *command):
    """Returns the program's log, and the report."""
    saved = directory / "report.json"
    result = execprof(
        *arguments,
        *("--format", "json", "-o", saved, "--", *command),
        errors="replace",
        env=os.environ | {"OMP_THREAD_LIMIT": "1"},
    )
    assert result.returncode == 0, result.stderr
    return result.stderr, Report.load(saved)


def run_simple(directory, arguments, model, prefix=PREFIX):
    return run(directory, arguments, f"{prefix}/bin/llama-simple", "-m", model, "-n", 24, "Hello")


def figures(report):
    (generation,) = report["generation"]
    assert generation["pipeline"] == "llama.cpp"
    return generation


def counts(report):
    return tuple(figures(report)[name] for name in ("requests", "prompt_tokens", "output_tokens"))


def assert_like_replies(report, replies):
    report.assert_exact()
    prompt, output = (
        sum(reply["usage"][name] for reply in replies)
        for name in ("prompt_tokens", "completion_tokens")
    )
    assert counts(report) == (len(replies), prompt, output)
    assert figures(report)["between_tokens"]["calls"] == output - len(replies)
    assert report["notes"] == []


@builds
def test_a_program_needs_no_flags(tmp_path, model, prefix):
    log, report = run_simple(tmp_path, [], model, prefix)
    prompt = int(re.search(r"prompt eval time = +\S+ ms / +(\d+) tokens", log)[1])
    own_ms = sum(map(float, re.findall(r"eval time = +(\S+) ms", log)))

    report.assert_exact()
    assert "decoded 24 tokens" in log and report["notes"] == []
    calls = report.calls("llama.cpp")
    assert (calls["prefill"], calls["decode"], calls["compute"]) == (1, 23, 24)
    assert (report.row("sample")["calls"], report.row("tokenize")["calls"]) == (24, 2)
    assert report.row("compute")["total_ns"] < own_ms * 1e6
    assert 0 < report["summary"]["framework_tax"] < 1
    # The old build's batch has no positions, so nothing says how much of the prompt was cached.
    assert counts(report) == (1, prompt if prefix == PREFIX else None, 24)


def test_sequences_that_share_a_prompt(tmp_path, model):
    command = f"{PREFIX}/bin/llama-batched", "-m", model, "-p", "Hello", "-n", 20, "-np", 3
    log, report = run(tmp_path, [], *command, "--kv-unified", "--temp", 0, "--top-k", 1)
    # It samples once more than it decodes, in each sequence.
    decoded = int(re.search(r"decoded (\d+) tokens", log)[1])
    assert counts(report) == (3, 9, decoded + 3)
    assert figures(report)["between_tokens"]["calls"] == decoded


def test_a_program_that_does_not_sample_gets_rows_and_no_figures(tmp_path, model):
    command = f"{PREFIX}/bin/llama-bench", "-m", model, "-p", 32, "-n", 16, "-r", 1, "--no-warmup"
    _, report = run(tmp_path, [], *command, "-t", 1)
    calls = report.calls("llama.cpp")
    assert (calls["prefill"], calls["decode"]) == (2, 15)
    assert report["generation"] == [] and "without its samplers" in report["notes"][0]


@builds
def test_a_server_with_cached_prompts(model, prefix):
    with Server(prefix, model, "--parallel", 1, "--batch-size", 64) as server:
        server.complete("Before the attach", 3)
        with Tracer(server.pid) as tracer:
            replies = [server.complete("Before the attach", 5), server.complete("x" * 125, 7)]
            # Each of these goes on where the last reply ended, just as a next step would.
            prompt = "x" * 125
            for _ in range(3):
                prompt += replies[-1]["choices"][0]["text"]
                replies.append(server.complete(prompt, 4))
            report = tracer.report()
    computed = [reply["timings"]["prompt_n"] for reply in replies]
    assert computed[0] == 1 and computed[1] > 64 and computed[2:] == [1, 1, 1]
    assert_like_replies(report, replies)
    calls = report.calls("llama.cpp")
    assert calls["prefill"] == sum(-(-tokens // 64) for tokens in computed)
    assert calls["decode"] == figures(report)["between_tokens"]["calls"]


@builds
def test_a_server_with_several_slots(model, prefix):
    requests = [(f"{n} " + "word " * (n * 7 % 40), 5 + n * 11 % 60) for n in range(24)]
    arguments = "--parallel", 4, "--ctx-size", 2048, "--batch-size", 64
    with Server(prefix, model, *arguments) as server, Tracer(server.pid) as tracer:
        with ThreadPoolExecutor(6) as pool:
            replies = list(pool.map(lambda request: server.complete(*request), requests))
        report = tracer.report()
    assert_like_replies(report, replies)
    calls = report.calls("llama.cpp")
    assert calls["prefill"] + calls["decode"] < figures(report)["output_tokens"]
    # The server's clocks start before the step, and stop after the sample.
    prompt_ns, predicted_ns = (
        1e6 * sum(reply["timings"][name] for reply in replies)
        for name in ("prompt_ms", "predicted_ms")
    )
    first_ns, between_ns = (
        figures(report)[name]["total_ns"] for name in ("first_token", "between_tokens")
    )
    assert report.row("prefill")["total_ns"] <= first_ns <= prompt_ns + 1000 * len(replies)
    assert first_ns + between_ns <= prompt_ns + predicted_ns + 2000 * len(replies)
    assert between_ns >= report.row("decode")["total_ns"]


def test_the_waits_lie_within_a_streaming_client_s(model):
    with Server(PREFIX, model) as server, Tracer(server.pid) as tracer:
        begin = time.monotonic_ns()
        times = list(server.stream("word " * 100, 200))
        report = tracer.report()
    first, between = (figures(report)[name] for name in ("first_token", "between_tokens"))
    assert (first["calls"], between["calls"]) == (1, len(times) - 1) == (1, 199)
    assert report.row("prefill")["total_ns"] < first["total_ns"] < times[0] - begin
    assert report.row("decode")["total_ns"] < between["total_ns"]
    assert first["total_ns"] + between["total_ns"] < times[-1] - begin


def test_several_choices(model):
    with Server(PREFIX, model, "--parallel", 3) as server, Tracer(server.pid) as tracer:
        usages = [server.complete("Hello", tokens, n=3)["usage"] for tokens in (6, 1, 6)]
        report = tracer.report()
    assert counts(report) == (9, sum(usage["prompt_tokens"] for usage in usages), 3 * 13)
    assert figures(report)["between_tokens"]["calls"] == 3 * 10


@pytest.mark.parametrize(
    ("prefix", "arguments"),
    [
        (PREFIX, ["--spec-type", "draft-simple", "--spec-draft-p-min", 0]),
        (OLD_PREFIX, ["--draft-p-min", 0]),
    ],
    ids=["new", "old"],
)
def test_a_draft_model_makes_no_tokens(model, prefix, arguments):
    with Server(prefix, model, "-md", model, *arguments) as server, Tracer(server.pid) as tracer:
        replies = [server.complete(prompt, 40) for prompt in ("Hello", "Hello", "Other words")]
        report = tracer.report()
    assert all(reply["timings"]["draft_n_accepted"] for reply in replies)
    assert_like_replies(report, replies)
    calls = report.calls("llama.cpp")
    assert calls["prefill"] == 3 and calls["draft"] and calls["decode"] < 3 * 39


def test_a_shifted_context_is_no_new_prompt(model):
    arguments = "--parallel", 1, "--ctx-size", 256, "--context-shift"
    with Server(PREFIX, model, *arguments) as server, Tracer(server.pid) as tracer:
        reply = server.complete("Hello", 600)
        report = tracer.report()
    assert reply["usage"]["completion_tokens"] == 600
    assert_like_replies(report, [reply])


def test_a_generation_that_is_under_way_is_no_request(model):
    arguments = "--parallel", 1, "--ctx-size", 256, "--context-shift"
    with Server(PREFIX, model, *arguments) as server:
        tokens = server.stream("Hello", 10**6)
        next(tokens)
        with Tracer(server.pid) as tracer:
            attached = time.monotonic_ns()
            while next(tokens) < attached + 10**9:
                pass
            report = tracer.report()
    samples = report.row("sample")["calls"]
    # A draw that the attach cuts in two gives a token, and is no whole call.
    assert counts(report) in [(0, 0, samples), (0, 0, samples + 1)]
    assert samples and "prefill" not in report.calls("llama.cpp")


def test_operators_on_request(tmp_path, model):
    _, report = run_simple(tmp_path, ["--preset", "llama.cpp-ops"], model)
    report.assert_exact()
    calls = report.calls("llama.cpp")
    # Each of two layers has seven matrices and rotates twice, and the output has one matrix.
    assert (calls["mul_mat"], calls["rope"], calls["compute"]) == (24 * 15, 24 * 4, 24)
    assert counts(report) == (1, 9, 24) and report["notes"] == []


def test_the_preset_file_still_gives_its_own_rows(tmp_path, model):
    preset = ROOT / "examples/presets/llama.cpp.preset"
    log, report = run_simple(tmp_path, ["--preset", preset], model)
    own_ms = sum(map(float, re.findall(r"eval time = +(\S+) ms", log)))

    report.assert_exact()
    calls = report.calls("llama.cpp")
    assert calls["decode"] == calls["compute"] == report["summary"]["requests"] == 24
    assert report.row("sample")["calls"] == 24 and report["notes"] == []
    assert report["summary"]["ops_ns"] == report.row("compute")["total_ns"] < own_ms * 1e6
    assert 0 < report["summary"]["framework_tax"] < 1

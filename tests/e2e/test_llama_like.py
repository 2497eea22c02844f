"""llama.cpp's rows and tokens, on a look-alike. tests/runtimes has the real thing."""

import collections
import dataclasses
import json
import random
import time

import pytest

from harness import Target, Tracer, compile_workload

BATCH_TOKENS = 200


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_workload("cc", "llama_like.c", tmp_path_factory.mktemp("llama") / "new", "-O2")


@pytest.fixture(scope="module")
def without_allocator(program):
    return compile_workload(
        "cc", "llama_like.c", program.with_name("old"), "-O2", "-DWITHOUT_ALLOCATOR"
    )


def play(program, lines, *arguments):
    with Target(program) as target, Tracer(target.pid, *arguments) as tracer:
        for line in lines:
            target.run(line)
        return tracer.report()


def counts(report):
    (generation,) = report["generation"]
    return tuple(generation[name] for name in ("requests", "prompt_tokens", "output_tokens"))


@dataclasses.dataclass
class Slot:
    cached: int = 0  # tokens
    prompt: int = 0  # where its prompt ends
    wanted: int = 0  # tokens that are still to be sampled
    sampler: int = 0


def serve(chance, verb, truth):
    """Yields the calls of a server with four slots, and counts in `truth` what they amount to."""
    slots = [Slot() for _ in range(4)]
    while truth["requests"] < 40 or any(slot.wanted for slot in slots):
        for slot in slots:
            if not slot.wanted and truth["requests"] < 40 and chance.random() < 0.3:
                slot.cached = chance.choice([0, slot.cached, chance.randint(0, slot.cached)])
                slot.prompt = slot.cached + chance.choice([1, 1, 2, 30, 201, 450])
                slot.wanted = chance.choice([1, 2, 12])
                truth.update(requests=1, prompt=slot.prompt, output=slot.wanted)
                slot.sampler = truth["requests"]
                yield f"sampler {slot.sampler}"

        runs, samples, size, row = [], [], 0, "decode"
        # As in the server, the slots that generate come first.
        for number, slot in sorted(enumerate(slots), key=lambda s: s[1].cached < s[1].prompt):
            if not slot.wanted or size == BATCH_TOKENS:
                continue
            if slot.cached < slot.prompt:
                tokens = kept = min(slot.prompt - slot.cached, BATCH_TOKENS - size)
                logits = sampled = int(slot.cached + tokens == slot.prompt)
                row = "prefill"
            else:
                tokens = logits = chance.choice([1, 1, 1, 5])
                kept = sampled = chance.randint(1, min(tokens, slot.wanted))
                if tokens > 1:
                    truth.update(draft=1, compute=1)
                    yield f"draft {number}:0:3:1"
            runs.append(f"{number}:{slot.cached}:{tokens}:{logits}")
            size += tokens
            samples += [f"sample {slot.sampler} {size - logits + n}" for n in range(sampled)]
            slot.cached += kept
            slot.wanted -= sampled
        if runs:
            verbs = ["full", verb] if verb == "process" and chance.random() < 0.1 else [verb]
            truth.update({row: len(verbs), "compute": 1})
            yield from (f"{each} {' '.join(runs)}" for each in verbs)
            yield from samples


@pytest.mark.parametrize(
    ("build", "verb"),
    [("program", "process"), ("program", "decode"), ("without_allocator", "decode")],
)
def test_a_server_needs_no_flags(request, build, verb):
    truth = collections.Counter()
    report = play(request.getfixturevalue(build), serve(random.Random(build + verb), verb, truth))
    report.assert_exact()
    rows = "prefill", "decode", "draft", "compute"
    assert report.calls("llama.cpp") == {name: truth[name] for name in rows}
    assert counts(report) == (40, truth["prompt"], truth["output"])
    assert report["generation"][0]["between_tokens"]["calls"] == truth["output"] - 40
    assert report.row("sample")["calls"] == truth["output"] and report["notes"] == []


def test_a_batch_that_cannot_be_read_is_not_guessed(program, without_allocator):
    for build, tokens in [(without_allocator, 5), (program, 40000)]:
        report = play(build, [f"process 0:0:{tokens}:1", "sample 0 -1"])
        assert report.calls("llama.cpp") == {"step": 1, "compute": 1}
        assert counts(report) == (0, None, 1)


def test_the_wait_for_a_user_is_not_the_wait_for_a_token(program):
    with Target(program) as target, Tracer(target.pid) as tracer:
        target.run("process 0:0:50:0")  # a system prompt
        begin = time.monotonic_ns()
        target.run("tokenize")
        target.run("process 0:50:10:0")
        inner_begin = time.monotonic_ns()
        target.run("process 0:60:10:1")
        inner_end = time.monotonic_ns()
        target.run("sample 0 -1")
        end = time.monotonic_ns()
        report = tracer.report()
    assert counts(report) == (1, 70, 1)
    assert (
        inner_end - inner_begin < report["generation"][0]["first_token"]["total_ns"] < end - begin
    )


def test_named_functions_inside_a_step_leave_its_rows_whole(program, tmp_path):
    lines = ["process 0:0:5:1", "sample 0 -1", "process 0:5:1:1", "sample 0 -1"]
    report = play(program, lines, "--native", "run", "--native", "llama_process")
    report.assert_exact()
    assert report.calls("llama.cpp").items() >= {"prefill": 1, "decode": 1, "run": 2}.items()
    assert report.row("llama_process")["calls"] == 2 and counts(report) == (1, 5, 2)

    play(program, lines, "--trace", timeline := tmp_path / "timeline.json")
    events = json.loads(timeline.read_text())
    names = [event["name"] for event in events if event["ph"] == "B"]
    assert names == ["prefill", "compute", "sample", "decode", "compute", "sample"]


def test_lost_events_leave_the_tokens_unknown(program):
    with Target(program) as target, Tracer(target.pid) as tracer:
        with tracer.stopped():
            for _ in range(300):
                target.run("process", *(f"{sequence}:0:1:1" for sequence in range(300)))
        target.run("sample 0 -1")
        report = tracer.report()
    assert report["health"]["lost_events"] and counts(report)[1:] == (None, None)
    assert report.marked()["prefill"] == "lossy"

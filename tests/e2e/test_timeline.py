"""--trace: the timeline, read back with Python's own JSON parser."""

import collections
import json
import os
import signal
import time
from typing import NamedTuple

from harness import (
    EXACTLY,
    HOSTILE,
    HOSTILE_SHOWN,
    PRESET,
    Child,
    Tracer,
    assert_fails,
    call_named,
    execprof,
    small_disk,
    trace,
    wait_until,
)
from stand_in import NATIVE, script, stage


class Slice(NamedTuple):
    path: tuple
    tid: int
    begin_ns: int
    end_ns: int | None
    args: dict


def nanoseconds(microseconds):
    return int(microseconds.replace(".", ""))


def slices_of(text):
    """Holds each thread to the format's rules: time never goes back, and slices nest."""
    stacks, latest, slices = collections.defaultdict(list), {}, []
    for event in json.loads(text, parse_float=nanoseconds):
        if event["ph"] == "M":
            continue
        tid, args, now = event["tid"], event.get("args", {}), event["ts"]
        stack = stacks[tid]
        assert now >= latest.get(tid, 0)
        latest[tid] = now + event.get("dur", 0)
        if event["ph"] != "E":
            stack.append(
                Slice((*(stack[-1].path if stack else ()), event["name"]), tid, now, None, args)
            )
        if event["ph"] != "B":
            begun = stack.pop()
            slices.append(begun._replace(end_ns=latest[tid], args=begun.args | args))
    return slices + [begun for stack in stacks.values() for begun in stack]


def test_it_has_every_call_of_every_thread(service, tmp_path, engine):
    path = tmp_path / "trace.json"
    with Tracer(service.pid, *PRESET, "--trace", path) as tracer:
        before = time.monotonic_ns()
        service.run("generate", 3)
        worker = service.run("generate_in_thread", 2)
        wait_until(lambda: '"worker"' in path.read_text())
        report = tracer.report()
    slices = slices_of(path.read_text())
    for name, calls in report.stages("Painter").items():
        # One whose beginning or end a watchpoint has missed says so, and is in no statistic.
        own = [s for s in slices if (s.path[-1], s.args) == (name, {"pipeline": "Painter"})]
        assert len(own) == calls
        counted_ns = report.row(name)["total_ns"] - report.row(name)["sampled_ns"]
        assert sum(piece.end_ns - piece.begin_ns for piece in own) == counted_ns
    requests = collections.Counter(s.tid for s in slices if s.path == ("E2E execute",))
    assert requests == {service.pid: 3, worker: 2}
    nested = ("E2E execute", "encode_prompt", "component/text_encoder")
    assert nested in {piece.path for piece in slices} or (engine == "watch" and report.marked())
    assert all(before < piece.begin_ns < time.monotonic_ns() for piece in slices)
    names = {
        e.get("tid"): e["args"]["name"] for e in json.loads(path.read_text()) if e["ph"] == "M"
    }
    assert names[worker] == "worker" and names[None].endswith("service.py")


def test_waits_for_cuda_lie_in_their_stages(stand_in, tmp_path):
    path = tmp_path / "trace.json"
    request = script(stage(0, "launch_even 0 100 100"), stage(1, "sync"))
    with stand_in.native() as target:
        _, report = trace(target, [*NATIVE, "--trace", path], request)
    slices = slices_of(path.read_text())
    (wait,) = (piece for piece in slices if piece.path == ("stage_01", "cuCtxSynchronize_v2"))
    assert wait.end_ns - wait.begin_ns == report.row("stage_01")["cuda_wait_ns"]
    assert len(slices) < 50, "launches that did not wait are left out"


def test_a_killed_tracer_leaves_a_whole_file_that_shows_the_hang(service, tmp_path):
    path = tmp_path / "trace.json"
    with Tracer(service.pid, *EXACTLY, "--trace", path) as tracer:
        service.run("generate", 2)
        service.run("hang")
        wait_until(lambda: path.read_text().count("component/text_encoder") == 3)
        time.sleep(0.3)
        tracer.text(signal.SIGKILL, -signal.SIGKILL)
    running = [piece.path[-1] for piece in slices_of(path.read_text()) if piece.end_ns is None]
    assert running == ["E2E execute", "encode_prompt", "component/text_encoder"]


def test_calls_that_tracing_cuts_say_so(service, tmp_path):
    path = tmp_path / "trace.json"
    service.run("hang")
    with Tracer(service.pid, *EXACTLY, "--trace", path) as tracer:
        service.run("go")
        service.run("hang")
        tracer.report()
    first, second = (s for s in slices_of(path.read_text()) if s.path == ("E2E execute",))
    assert first.args == {"pipeline": "Painter", "begin": "began earlier"}
    assert second.args == {"pipeline": "Painter", "end": "still running"}


def test_generators_exceptions_and_odd_names(any_target, tmp_path):
    path = tmp_path / "trace.json"
    patterns = ["--py", "__main__:numbers", "--py", "__main__:raises", "--py", "made:*"]
    with Tracer(any_target.pid, *patterns, "--trace", path) as tracer:
        any_target.run("call_resumables", 2)
        any_target.run("call_timed", 2)
        any_target.run(*call_named(HOSTILE))
        report = tracer.report()
    slices = slices_of(path.read_text())
    ended = collections.Counter(s.path[-1] for s in slices if s.args.get("end") != "suspended")
    assert ended == report.calls() and ended[HOSTILE_SHOWN] == 1
    assert len(slices) > ended.total()


def test_a_reader_that_stalls_costs_the_tables_nothing(any_target, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    with Tracer(any_target.pid, "--py", "__main__:nothing", "--trace", pipe) as tracer:
        for _ in range(40):
            any_target.run("call_nothing", 10_000)
            time.sleep(0.03)  # for a collector that is slowed by a sanitizer
        tracer.process.send_signal(signal.SIGINT)
        wait_until(tracer.printed)
        os.set_blocking(reader, True)
        with open(reader) as stream:
            events = collections.Counter(line[7] for line in stream if line.startswith("{"))
        report = tracer.report(send=None)
    assert report.calls() == {"nothing": 400_000} and report["health"]["lost_events"] == 0
    assert events["B"] == events["E"] < 400_000
    assert f"the timeline lacks {400_000 - events['B']} calls" in report["notes"][0]


def test_a_full_disk_ends_the_timeline_and_nothing_else(any_target, tmp_path):
    with small_disk(tmp_path / "disk", 64) as disk:
        path = disk / "trace.json"
        with Tracer(any_target.pid, "--py", "__main__:nothing", "--trace", path) as tracer:
            any_target.run("call_nothing", 10)
            wait_until(lambda: path.read_text().count('"E"') == 10)
            any_target.run("call_nothing", 5000)
            assert tracer.report(status=1).calls() == {"nothing": 5010}
        assert "No space left on device; the timeline ends early" in tracer.messages
        assert 10 <= len(slices_of(path.read_text())) < 5010


def test_it_ends_whole_at_its_limit(any_target, tmp_path):
    path, name, calls = tmp_path / "trace.json", "n" * 500, 0
    patterns = ["--py", f"__main__:nothing={name}", "--py", "__main__:call_nothing"]
    with Tracer(any_target.pid, *patterns, "--trace", path) as tracer:
        while calls < 450_000:  # of over 600 bytes each
            any_target.run("call_nothing", 10_000)
            calls += 10_000
            time.sleep(0.03)  # for a collector that is slowed by a sanitizer
        report = tracer.report()
    assert 255 << 20 < path.stat().st_size <= 256 << 20
    *events, last = json.loads(path.read_text())
    path.unlink()
    phases = collections.Counter(event["ph"] for event in events)
    assert phases["B"] == phases["E"] < calls == report.calls()[name]
    assert events[-1]["args"] == {"end": "the timeline is full"}
    assert last["name"] == "the timeline ends at its limit of 256 MiB"
    assert any("timeline ended early, at its limit of 256 MiB" in note for note in report["notes"])


def test_an_old_timeline_outlasts_a_run_that_cannot_start(tmp_path):
    (old := tmp_path / "old").write_text("[]")
    with Child(["sleep", "600"]) as native:
        assert_fails(execprof("-p", native.pid, "--trace", old, "--preset=none"), "nothing recog")
    assert old.read_text() == "[]"
    assert_fails(execprof("--trace", tmp_path / "no/file", "--", "true"), "cannot write")

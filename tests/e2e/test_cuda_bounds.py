"""Seeded random programs on the CUDA stand-in: the counts are exact, and the truth is in bounds."""

import os
import random
import time

import pytest

from harness import Tracer, trace
from stand_in import (
    NATIVE,
    NATIVE_ROWS,
    PYTHON,
    PYTHON_ROWS,
    assert_bounds_hold,
    assert_counts_equal,
    script,
    stage,
)

SHARED_STREAMS = [0, 1, 2, 3, 4]
CAPTURED, FORKED, RENEWED = 5, 6, 7  # the first thread's alone


class Author:
    """Writes one thread's script."""

    def __init__(self, luck, streams, is_first):
        self.luck, self.streams, self.is_first = luck, streams, is_first

    def action(self):
        luck = self.luck
        stream, other = luck.choice(self.streams), luck.choice(self.streams)
        event, size = luck.randrange(3), luck.choice([4, 4, 1 << 16, 1 << 24])
        count = luck.choice([1, 3, 30, 300, 1500])
        launch = f"{count} {luck.choice([200, 2000, 8000]) // count}"
        actions = [f"launch {stream} {launch}"] * 8 + [
            f"host {luck.choice([100, 3000])}",
            *(f"{verb} {stream} {size}" for verb in ("upload", "move", "fill")),
            *(f"{verb} {stream} {size}" for verb in ("fetch", "fetch_pinned")),
            *(f"{verb} {stream}" for verb in ("sync_stream", "poll_stream", "fail")),
            *(f"{verb} {event}" for verb in ("sync_event", "poll_event")),
            *(f"{verb} {size}" for verb in ("download", "send", "allocate")),
            f"record {stream} {event}",
            f"record {stream} {event};await {other} {event}",
            "sync",
            "sync_own",
        ]
        if self.is_first:
            fork = f"record {CAPTURED} 4;await {FORKED} 4;launch {FORKED} 5 100"
            join = f"record {FORKED} 5;await {CAPTURED} 5"
            capture = f"capture {CAPTURED};launch {CAPTURED} {launch};{fork};{join}"
            actions += [f"{capture};end_capture {CAPTURED}", f"replay {stream}"]
        if self.is_first and len(self.streams) > 1:
            actions.append(f"launch {RENEWED} {launch};renew {RENEWED};sync_stream {RENEWED}")
        return luck.choice(actions)

    def write(self, stages, length, depth):
        """No stage is called within itself."""
        parts = []
        for _ in range(length):
            if depth and self.luck.random() < 0.6:
                number = self.luck.choice(stages)
                others = [other for other in stages if other != number]
                parts.append(stage(number, self.write(others, self.luck.randint(1, 4), depth - 1)))
            else:
                parts.append(self.action())
        return script(*parts)


def random_case(seed, stages, depth):
    """The stand-in's settings, and a request."""
    luck = random.Random(seed)
    settings = {
        "STAND_IN_DEPTH": [1024, 16, 512, 2048, 4096][seed % 5],
        "STAND_IN_BATCH": luck.choice([1, 1, 256]),
        "STAND_IN_SLEEPS": seed % 2,
        "CUDA_LAUNCH_BLOCKING": int(seed % 7 == 6),
    }
    streams = SHARED_STREAMS if seed % 3 else [0]
    threads = 3 if seed % 4 == 3 else 1
    scripts = [Author(luck, streams, not i).write(stages, 40, depth) for i in range(threads)]
    return settings, "|".join(scripts)


def check(target, arguments, names, request):
    with Tracer(target.pid, *arguments) as tracer:
        books = target.run(request)
        target.run("sync")
        report = tracer.report()
    assert report["health"]["lost_events"] == 0
    for number, name in enumerate(names):
        if name in report.marked():  # a fresh thread's slot can be armed late
            assert report["health"]["engine"] == "watch" and "|" in request, report.marked()
            books["stages"][number]["counts"]["calls"] = 0
    assert_counts_equal(report, books, names)
    assert_bounds_hold(report, books, names)
    assert all(row["settled"]["high_ns"] is not None for row in report["methods"])


@pytest.mark.parametrize("seed", range(14))
def test_a_native_pipeline(stand_in, runtime_stand_in, seed):
    settings, request = random_case(seed, range(len(NATIVE_ROWS)), depth=2)
    with (runtime_stand_in if seed >= 10 else stand_in).native(**settings) as target:
        check(target, NATIVE, NATIVE_ROWS, request)


@pytest.mark.parametrize("seed", [20, 21, 22, 23])
def test_a_python_pipeline(stand_in, any_python, engine, seed):
    settings, request = random_case(seed, range(len(PYTHON_ROWS)), depth=1)
    with stand_in.python(any_python, **settings) as target:
        check(target, PYTHON, PYTHON_ROWS, request)


def test_work_from_before_the_attach(stand_in):
    with stand_in.native() as target:
        target.run("launch_even 0 1 2500000")
        request = script(
            stage(0, "launch 0 1 100"), stage(1, "sync_stream 0"), stage(2, "host 100")
        )
        books, report = trace(target, NATIVE, request)
    assert_bounds_hold(report, books, NATIVE_ROWS)
    assert report.row("stage_02")["settled"]["status"] == "exact"
    assert (report.row("stage_01")["settled"]["estimate_ns"] or 0) < 100_000_000


def test_work_that_nothing_has_waited_for_has_no_upper_bound(stand_in):
    calls = [stage(0, "launch_even 0 1 20000"), "sync"] * 3 + [stage(0, "launch_even 0 1 20000")]
    with stand_in.native() as target:
        books, report = trace(target, NATIVE, script("sync", *calls, stage(1, "host 100")))
    assert_bounds_hold(report, books, NATIVE_ROWS)
    settled = report.row("stage_00")["settled"]
    assert (settled["status"], settled["high_ns"]) == ("unresolved", None)
    assert settled["high_so_far_ns"] >= 60_000_000
    assert report.row("stage_01")["settled"]["high_ns"] == report.row("stage_01")["total_ns"]


def test_lost_events_leave_no_upper_bound(stand_in):
    with stand_in.native() as target, Tracer(target.pid, *NATIVE) as tracer:
        with tracer.stopped():
            target.run("sync;launch_even 0 100000 0;launch_even 0 1 500000")
        time.sleep(0.2)
        books = target.run(script(stage(0, "sync"), stage(1, "launch_even 0 1 20000", "sync")))
        report = tracer.report()
    assert report["health"]["lost_events"] > 0
    assert_bounds_hold(report, books, NATIVE_ROWS)
    assert {row["settled"]["high_ns"] for row in report["methods"]} == {None}
    assert report.row("stage_01")["settled"]["low_ns"] >= 20_000_000


def test_a_sync_that_returns_late_for_want_of_a_processor(stand_in):
    """Its threads outnumber its one processor. Most of the lateness must be explained."""
    waits = script(*[script(stage(0, "launch_even 0 1 1000"), "sync")] * 20)
    with stand_in.native(STAND_IN_SLEEPS=0) as target, Tracer(target.pid, *NATIVE) as tracer:
        os.sched_setaffinity(target.pid, [min(os.sched_getaffinity(0))])
        books = target.run(script("sync", waits) + "|spin 300000" * 3)
        report = tracer.report()
    assert books["lateness_ns"] > 10_000_000
    assert_bounds_hold(report, books | {"lateness_ns": books["lateness_ns"] // 4}, NATIVE_ROWS)


def test_several_devices_are_not_mistaken_for_one(stand_in):
    request = script("device 0", "sync", "device 1", stage(0, "launch 0 5 100"), "device 0", "sync")
    with stand_in.native() as target:
        _, report = trace(target, NATIVE, request)
    assert report.row("stage_00")["settled"]["high_ns"] is None
    assert any("several GPUs" in note for note in report["notes"])


@pytest.mark.parametrize("gpus", [1, 2])
def test_threads_that_may_have_chosen_devices_before_the_attach(stand_in, tmp_path, gpus):
    """The driver keeps a file open for each GPU."""
    work = script(stage(0, "launch 0 5 100"), "sync")
    with stand_in.native() as target:
        for number in range(gpus):
            (tmp_path / f"nvidia{number}").touch()
            target.run(f"open {tmp_path}/nvidia{number}")
        _, report = trace(target, NATIVE, f"{work}|{work}")
    assert any("several GPUs" in note for note in report["notes"]) == (gpus > 1)
    assert (report.row("stage_00")["settled"]["high_ns"] is None) == (gpus > 1)


def test_a_wait_for_work_that_was_not_seen_gets_a_note(stand_in):
    with stand_in.native() as target:
        _, report = trace(target, [], script("launch 0 1 10", "sync", "smuggle 200000", "sync"))
    assert any("in a way that is not traced" in note for note in report["notes"])

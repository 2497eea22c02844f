"""What tracing CUDA costs. The GPU is the stand-in: these are not figures of a real one."""

import contextlib
import sys
import tempfile
from statistics import median

from figures import show
from harness import Tracer, cpu_seconds, resident_mib
from stand_in import NATIVE, PYTHON, UNET, StandIn, generation, script, stage, truth_of

ROUNDS = 9
LAUNCHES = 20_000


def by_turns(target, arguments, measure):
    """Pairs of figures, traced and not."""
    for _ in range(ROUNDS):
        pair = []
        for tracer in (lambda: Tracer(target.pid, *arguments), contextlib.nullcontext):
            with tracer() as running:
                pair.append(measure(target))
                assert not (running and running.report()["health"]["lost_events"])
        yield pair


def ns_a_launch(target):
    runs = (target.run(stage(0, f"launch_even 0 {LAUNCHES} 0")) for _ in range(9))
    return median(truth_of(books, 0) for books in runs) / LAUNCHES


def ns_a_request(target):
    """The kernels are all alike, so that each request has the same work."""
    request = generation(20, 2500, 40).replace("launch", "launch_even")
    books = target.run(script("sync", request))
    assert books["stages"][UNET]["blocked_ns"] > truth_of(books, UNET) / 2
    return sum(stage_books["settled"][1] for stage_books in books["stages"])


def show_a_million_launches(target):
    """A full queue, a stage for every 10 launches, and no sync. First the limits are reached."""
    tenth = script(*[stage(0, "launch 0 10 10")] * 10_000)
    with Tracer(target.pid, *NATIVE) as tracer:
        for _ in range(2):
            target.run(tenth)
        before = resident_mib(tracer.pid), cpu_seconds(tracer.pid)
        for _ in range(10):
            target.run(tenth)
        growth = resident_mib(tracer.pid) - before[0]
        show("memory's growth over a million launches", growth, "MiB", at_most=1)
        show("the profiler's own CPU for a launch", cpu_seconds(tracer.pid) - before[1], "us")
        assert not tracer.report()["health"]["lost_events"]


def cuda():
    """Launches on the CUDA stand-in: in a tight loop, and 2,500 a step in a GPU-bound pipeline."""
    with tempfile.TemporaryDirectory() as directory:
        stand_in = StandIn(directory)
        with stand_in.native(STAND_IN_SLEEPS=0) as target:
            added = median(a - b for a, b in by_turns(target, [], ns_a_launch))
        show("added to a launch", added / 1000, "us", at_most=3)
        with stand_in.native() as target:
            show_a_million_launches(target)
        with stand_in.python(sys.executable, STAND_IN_SLEEPS=0) as target:
            ratio = median(a / b for a, b in by_turns(target, PYTHON, ns_a_request))
        show("run time of the GPU-bound pipeline", ratio, "x", at_most=1.01)

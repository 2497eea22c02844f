"""What profiling costs a pipeline: ours beside the peers', and our own estimate beside the truth.

The machine's speed drifts, so each profiled request is paired with an unprofiled one. A profiler
that attaches from outside cannot be switched that quickly. So two processes are alike,
their requests alternate, and they swap roles in each round.
"""

import collections
import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from statistics import geometric_mean, median

import harness
from figures import show
from harness import WORKLOADS, Child, Target, Tracer

PYTHON_BOUND = ["example", "compiled", "fresh-threads", "flux", "compiled-flux", "sdxl"]
WITH_ALL_PEERS = ["example", "compute-bound"]
ROUNDS = 4
PAIRS_NS = 2.5e9
SETTLING_NS = 2e9


def pairs(profiled, twin, for_ns, profiler="none", at_least=0):
    """The times of requests by turns. Which goes first alternates too."""
    times = []
    while sum(plain for _, plain in times) < for_ns or len(times) < at_least:
        turns = [(profiled, profiler), (twin, "none")]
        step = -1 if len(times) % 2 else 1
        times.append([t.run("time_requests", 1, p)[0] for t, p in turns[::step]][::step])
    return times


@contextlib.contextmanager
def py_spy(target):
    argv = [Path(sys.executable).with_name("py-spy"), "record", "-p", target.pid, "-o", os.devnull]
    with Child(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as peer:
        time.sleep(0.5)
        yield
        assert peer.process.poll() is None
        peer.process.send_signal(signal.SIGINT)
        peer.process.wait()


def under_execprof(target, twin, ratios, name, *arguments):
    with Tracer(target.pid, *arguments) as tracer:
        settling = pairs(target, twin, 0 if arguments else SETTLING_NS)
        steady = pairs(target, twin, PAIRS_NS, at_least=0 if arguments else 3)
        health = tracer.report()["health"]
    assert health["engine"] == ("uprobe" if arguments else "watch") and not health["lost_events"]
    traced, plain = (sum(side) for side in zip(*settling, *steady, strict=True))
    ratios[name].append(median(a / b for a, b in steady))
    ratios[name, "whole"].append(traced / plain)
    ratios[name, "estimate"].append(traced / (traced - health["overhead_ns"]))


def one_round(kind, target, twin, ratios):
    under_execprof(target, twin, ratios, "execprof-bpf")
    peers = ["cProfile", "torch.profiler"]
    if kind in WITH_ALL_PEERS:
        under_execprof(target, twin, ratios, "execprof-bpf --engine uprobe", "--engine", "uprobe")
        with py_spy(target):
            ratios["py-spy"].append(median(a / b for a, b in pairs(target, twin, PAIRS_NS)))
        peers += ["wrappers", "none"]
    for peer in peers:
        ratios[peer].append(median(a / b for a, b in pairs(target, twin, PAIRS_NS / 2, peer)))


def combined(rounds):
    """Whatever sets the two processes apart cancels between the rounds in which they swap."""
    return geometric_mean([median(rounds[0::2]), median(rounds[1::2])])


def show_estimate(ratios, name):
    measured, estimated = (100 * (combined(ratios[name, k]) - 1) for k in ("whole", "estimate"))
    show("  slow-down from the attach on, measured", measured, "%")
    show(
        "  and by the report",
        estimated,
        "%",
        at_least=round(min(measured / 1.5, measured - 3), 1),
        at_most=round(max(measured * 1.5, measured + 3), 1),
    )


def compare(kind, target, twin):
    ratios = collections.defaultdict(list)
    for turn in range(ROUNDS):
        one_round(kind, *((twin, target) if turn % 2 else (target, twin)), ratios)
    peers = min(combined(ratios[peer]) for peer in ("cProfile", "torch.profiler"))
    limit = round(min(1.10, peers), 3) if kind in PYTHON_BOUND else 1.03
    for name in [key for key in ratios if isinstance(key, str)]:
        show(name, combined(ratios[name]), "x", at_most=limit if name == "execprof-bpf" else None)
        if name.startswith("execprof-bpf"):
            show_estimate(ratios, name)


@contextlib.contextmanager
def twins(kind, count=2):
    harness.PATIENCE = 900  # for compiling
    argv = sys.executable, WORKLOADS / "timed_pipelines.py", kind
    with contextlib.ExitStack() as stack:
        targets = [
            stack.enter_context(Target(*argv, stderr=subprocess.DEVNULL)) for _ in range(count)
        ]
        for target in targets:
            target.run("time_requests", 2)
        yield targets


def slowdown(kinds=()):
    """Run time of requests of 20 steps, as a ratio to unprofiled."""
    for kind in kinds or [*PYTHON_BOUND, "compute-bound"]:
        with twins(kind) as (target, twin):
            print(f" {kind}: {target.run('time_requests', 1)[0] / 1e9:.2f} s a request", flush=True)
            compare(kind, target, twin)


def accuracy():
    """The example's stages over 5 ms: the report's average against an untraced run's own clock."""
    errors = collections.defaultdict(list)
    with twins("example") as targets:
        for turn in range(ROUNDS):
            target, twin = targets[:: -1 if turn % 2 else 1]
            with Tracer(target.pid, "--engine", "watch") as tracer:
                pairs(twin, target, 3 * PAIRS_NS, "wrappers")
                report = tracer.report()
            for name, average in twin.run("stage_averages").items():
                row = report.row(name)
                if average > 5e6:
                    errors[name].append(row["total_ns"] / row["calls"] / average)
    for name, rounds in errors.items():
        show(name, 100 * (combined(rounds) - 1), "%", at_least=-10, at_most=10)

"""What profiling costs a process: ours beside the peers', and our own estimate beside the truth.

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
from typing import NamedTuple

import harness
from figures import show
from harness import WORKLOADS, Child, Target, Tracer

DEFAULT, SAMPLE, UPROBE = "default", "--engine sample", "--engine uprobe"
OURS = [DEFAULT, SAMPLE, UPROBE]
PEERS = ["py-spy", "cProfile", "torch.profiler"]


class Kind(NamedTuple):
    workload: str
    aim: float
    others: list[str] = PEERS  # besides DEFAULT and SAMPLE
    settling_s: int = 1  # for the hand-over, which comes later where calls are few


# "none" is no profiler on either side, and so shows the noise.
KINDS = {
    "example": Kind("timed_pipelines.py", 1.10, [UPROBE, *PEERS, "wrappers", "none"]),
    "fresh-threads": Kind("timed_pipelines.py", 1.10),
    "flux": Kind("timed_pipelines.py", 1.10),
    "sdxl": Kind("timed_pipelines.py", 1.10),
    "compiled": Kind("timed_pipelines.py", 1.10),
    "compiled-flux": Kind("timed_pipelines.py", 1.10),
    "compute-bound": Kind("timed_pipelines.py", 1.03, [UPROBE, *PEERS, "wrappers"]),
    "smollm2": Kind("timed_models.py", 1.03),
    "resnet18": Kind("timed_models.py", 1.03, settling_s=4),
    "script": Kind("timed_script.py", 1.02, ["py-spy", "cProfile", "none"]),
}
SAMPLE_AIM = 1.02
NOISE_POINTS = 2  # an estimate this near to the measured cost is not called wrong
ROUNDS = int(os.environ.get("ROUNDS", 4))  # even, so that the roles balance
# Of pairs in each round. The others are not judged: they get 1 s, in half of the rounds.
SECONDS = {DEFAULT: 3, SAMPLE: 2, "torch.profiler": 1}


def pairs(profiled, twin, seconds, profiler="none"):
    """The times of requests by turns, at least one of each. Which goes first alternates too."""
    times, end = [], time.monotonic() + seconds
    while time.monotonic() < end:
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


class Round(NamedTuple):
    steady: list  # pairs of times
    settling: list = []
    health: dict = {}

    def ratio(self):
        return median(a / b for a, b in self.steady)

    def whole(self):
        """From the attach on, which is what the report's estimate is of."""
        traced, plain = map(sum, zip(*self.settling, *self.steady, strict=True))
        return traced / plain

    def estimate(self):
        traced = sum(a for a, _ in self.settling + self.steady)
        return traced / (traced - self.health["overhead_ns"])


def one_round(kind, name, target, twin):
    seconds = SECONDS.get(name, 1)
    if name == "py-spy":
        with py_spy(target):
            return Round(pairs(target, twin, seconds))
    if name not in OURS:
        return Round(pairs(target, twin, seconds, name))
    with Tracer(target.pid, *([] if name == DEFAULT else name.split())) as tracer:
        settling = pairs(target, twin, KINDS[kind].settling_s) if name == DEFAULT else []
        return Round(pairs(target, twin, seconds), settling, tracer.report()["health"])


def combined(rounds):
    """Whatever sets the two processes apart cancels between the rounds in which they swap."""
    return geometric_mean([median(rounds[0::2]), median(rounds[1::2])])


def show_estimate(rounds):
    measured = 100 * (combined([each.whole() for each in rounds]) - 1)
    show("  slow-down from the attach on, measured", measured, "%")
    show(
        "  and by the report",
        100 * (combined([each.estimate() for each in rounds]) - 1),
        "%",
        at_least=round(min(measured / 2, measured - NOISE_POINTS), 1),
        at_most=round(max(measured * 2, max(measured, 0) + NOISE_POINTS), 1),
    )


def compare(kind, target, twin):
    rounds = {name: [] for name in [DEFAULT, SAMPLE, *KINDS[kind].others]}
    for turn in range(ROUNDS):
        roles = (twin, target) if turn % 2 else (target, twin)
        for name in rounds:
            if name in SECONDS or turn % 4 < 2:
                rounds[name].append(one_round(kind, name, *roles))
    ratios = {name: combined([each.ratio() for each in rounds[name]]) for name in rounds}
    aims = {DEFAULT: KINDS[kind].aim, SAMPLE: SAMPLE_AIM}
    for name, ratio in ratios.items():
        healths = [each.health for each in rounds[name] if each.health]
        engines = ", ".join(sorted({health["engine"] for health in healths}))
        label = f"{name} ({engines})" if name == DEFAULT else name
        show(label, ratio, "x", at_most=aims.get(name))
        if lost := sum(health["lost_events"] for health in healths):
            show("  events lost", lost, "", at_most=0)
        if name == DEFAULT and kind == "script":
            show("  probe hits", sum(health["probe_hits"] for health in healths), "", at_most=0)
        elif name in (DEFAULT, UPROBE):
            show_estimate(rounds[name])
    if peer := ratios.get("torch.profiler"):
        show("default to torch.profiler", ratios[DEFAULT] / peer, "x", at_most=1)


@contextlib.contextmanager
def twins(kind, count=2):
    harness.PATIENCE = 900  # for compiling
    argv = sys.executable, WORKLOADS / KINDS[kind].workload, kind
    with contextlib.ExitStack() as stack:
        targets = [
            stack.enter_context(Target(*argv, stderr=subprocess.DEVNULL)) for _ in range(count)
        ]
        for target in targets:
            target.run("time_requests", 2)
        yield targets


def slowdown(kind):
    """Run time of a request, as a ratio to unprofiled."""
    with twins(kind) as (target, twin):
        show("a request, unprofiled", median(target.run("time_requests", 3)) / 1e9, "s")
        compare(kind, target, twin)


def accuracy():
    """The example's stages over 5 ms: the report's average against an untraced run's own clock."""
    errors = collections.defaultdict(list)
    with twins("example") as targets:
        for turn in range(ROUNDS):
            target, twin = targets[:: -1 if turn % 2 else 1]
            with Tracer(target.pid) as tracer:
                pairs(twin, target, 15, "wrappers")
                report = tracer.report()
            for name, average in twin.run("stage_averages").items():
                row = report.row(name)
                if average > 5e6:
                    errors[name].append(row["total_ns"] / row["calls"] / average)
    for name, rounds in errors.items():
        show(name, 100 * (combined(rounds) - 1), "%", at_least=-10, at_most=10)

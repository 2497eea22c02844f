"""Many functions at once, and ExecuTorch."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean, median

from figures import show
from harness import ROOT, WORKLOADS, Target, Tracer, compile_many, trace

ROUNDS = 7
RUNS = 10
OPERATORS = 40


def many():
    """From the start of the command until 2,000 functions are traced."""
    with tempfile.TemporaryDirectory() as directory:
        times = []
        with Target(compile_many(Path(directory), 2000)) as target:
            for _ in range(ROUNDS):
                start = time.monotonic()
                with Tracer(target.pid, "--native", "many_*") as tracer:
                    times.append(time.monotonic() - start)
                    target.run(1)
                    assert len(tracer.report().calls()) == 2000
    show("attach to 2,000 functions", median(times), "s", at_most=2)


def start_model(directory, elements):
    find = [ROOT / "scripts/find-runtimes", sys.executable, "executorch"]
    path = subprocess.check_output(find, text=True).strip().partition("=")[2]
    argv = sys.executable, WORKLOADS / "executorch_models.py", directory, elements
    return Target(*argv, env=os.environ | {"PYTHONPATH": path})


def slowdown(target, twin):
    """The twins take turns, run by run, and each is traced for half of the rounds."""
    ratios = []
    for traced, plain in [(target, twin), (twin, target)] * 2:
        with Tracer(traced.pid):
            pairs = [
                (traced.run("run", "heavy", 1), plain.run("run", "heavy", 1)) for _ in range(60)
            ]
        ratios.append(median(ours / theirs for ours, theirs in pairs))
    return geometric_mean(ratios), median(ns for _, ns in pairs) / OPERATORS / 1000


def taxes(target, profiled):
    """Ours of one twin, and that of ExecuTorch's profiler of the other."""
    _, report = trace(target, [], "run", "heavy", RUNS)
    profiled.run("load", "heavy", 1)
    profiled.run("run", "heavy", RUNS)
    own, summary = profiled.run("profile", "heavy"), report["summary"]
    whole_ns = report.row("Method::execute")["total_ns"]
    return (
        100 * (1 - sum(row["total_ns"] for row in report["components"]) / whole_ns),
        100 * summary["framework_tax"],
        100 * summary["tax_uncertainty"],
        100 * (1 - own["ops_ns"] / own["total_ns"]),
    )


def elements_a_millisecond(trial=200_000):
    with tempfile.TemporaryDirectory() as directory, start_model(directory, trial) as model:
        model.run("load", "heavy")
        ns = median(model.run("run", "heavy", 1) for _ in range(60)) / OPERATORS
    return round(trial * 1e6 / ns)


def small_model():
    """What probes add to a run of a few microseconds an operator, and what the report says."""
    added, reported = [], []
    with tempfile.TemporaryDirectory() as directory, start_model(directory, 1) as model:
        model.run("load", "delegated")
        for _ in range(ROUNDS):
            plain_ns = model.run("median_run", "delegated", 1000)
            traced_ns, report = trace(model, [], "median_run", "delegated", 1000)
            added.append((traced_ns - plain_ns) / 1000)
            reported.append(report["health"]["overhead_ns"] / 1000 / 1000)
    show(f"added to a delegated model of {plain_ns / 1000:.0f} us", median(added), "us")
    ratio = median(reported) / median(added)
    show("  factor by which the reported cost is off", max(ratio, 1 / ratio), "x", at_most=2)


def executorch():
    """A small delegated model; and one of forty operators, with large and with small tensors."""
    small_model()
    large = elements_a_millisecond()
    for elements, limit in [(large, 1.03), (large // 8, None)]:
        with (
            tempfile.TemporaryDirectory() as first,
            tempfile.TemporaryDirectory() as second,
            start_model(first, elements) as target,
            start_model(second, elements) as twin,
        ):
            for each in (target, twin):
                each.run("load", "heavy")
            ratio, us = slowdown(target, twin)
            rounds = [taxes(target, twin) for _ in range(ROUNDS)]
        raw, tax, uncertainty, own = map(median, zip(*rounds, strict=True))
        show(f"slowdown, operators of {us:.0f} us", ratio, "x", at_most=limit)
        show("  tax with the probes left in", raw, "%")
        show(f"  tax as reported, +/- {uncertainty:.3f}", tax, "%")
        show("  tax by ExecuTorch's own profiler", own, "%")
        show("  their difference, in uncertainties", abs(tax - own) / uncertainty, "", at_most=1)

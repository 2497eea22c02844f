"""Speed and memory. Runs are interleaved, and each figure is a median. Keep the machine quiet.

Arguments choose among the SECTIONS and GROUPS at the end of this file. ROUNDS in the environment
is the number of rounds of each run time: 4, unless more are wanted against noise.
"""

import functools
import os
import pty
import re
import select
import signal
import sys
import tempfile
import termios
import time
from pathlib import Path
from statistics import median

import launches
import llama
import overhead
import runtimes
from figures import misses, show
from harness import (
    COMMAND,
    PATIENCE,
    WORKLOADS,
    Child,
    Target,
    Tracer,
    compile_workload,
    cpu_seconds,
    execprof,
    resident_mib,
    wait_until,
)

ROUNDS = 7


def read_until(terminal, text):
    seen = b""
    while text not in seen:
        assert select.select([terminal], [], [], PATIENCE)[0], seen
        seen += os.read(terminal, 65536)
    return time.monotonic()


def keep_reading(terminal, seconds):
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        if select.select([terminal], [], [], left)[0]:
            os.read(terminal, 65536)


def use_the_view(pid, first_row):
    start = time.monotonic()
    tracer, terminal = pty.fork()
    if not tracer:
        termios.tcsetwinsize(0, (30, 120))
        os.execve(COMMAND, [COMMAND, "-p", str(pid)], os.environ | {"TERM": "xterm"})
    shown = read_until(terminal, first_row)
    keep_reading(terminal, 2)  # past the hand-over
    before = cpu_seconds(tracer)
    keep_reading(terminal, 5)
    cpu, peak = (cpu_seconds(tracer) - before) / 5, resident_mib(tracer, "VmHWM")
    interrupted = time.monotonic()
    os.write(terminal, b"\x03")
    reported = read_until(terminal, b"Health:")
    os.waitpid(tracer, 0)
    os.close(terminal)
    return shown - start, reported - interrupted, time.monotonic() - interrupted, peak, cpu


def show_the_view(pid, first_row, rounds):
    figures = zip(*(use_the_view(pid, first_row) for _ in range(rounds)), strict=True)
    first_table, report, exit_, peak, cpu = figures
    show("attach to first table", median(first_table), "s", at_most=2)
    show("Ctrl-C to report", 1000 * median(report), "ms", at_most=500)
    show("Ctrl-C to exit", median(exit_), "s")
    show("peak resident memory (largest)", max(peak), "MiB", at_most=64)
    show("the profiler's own CPU", 100 * median(cpu), "%", at_most=6)


def attach():
    """The live view on the example, which generates images all the while."""
    with overhead.twins("example", 1) as (target,):
        target.begin("time_requests", 10**6)
        show_the_view(target.pid, b"E2E execute", rounds=3)


def crowd():
    """The live view on 8 busy threads, which run a model of 10,000 modules."""
    with Target(sys.executable, WORKLOADS / "busy_modules.py", 8, 10_000) as target:
        show_the_view(target.pid, b"Net.blocks", rounds=3)
        with Tracer(target.pid) as tracer:
            time.sleep(5)
            report = tracer.report()
    show("modules with a row", len(report["modules"]), "", at_least=10_000)
    calls = sum(row["calls"] for row in report["modules"])
    show("their calls a second", 1e6 * calls / report["duration_ns"], "k")
    show("events lost", report["health"]["lost_events"], "", at_most=0)


def inspect():
    """The example, with its UNet compiled by Inductor."""
    with overhead.twins("compiled", 1) as (target,):
        times = []
        for _ in range(ROUNDS):
            start = time.monotonic()
            tree = execprof("inspect", "-p", target.pid, "--source").stdout
            times.append(time.monotonic() - start)
    assert "generated source\n" in tree
    show(f"inspect --source, {len(tree.splitlines())} lines", median(times), "s", at_most=3)


def under_execprof(target, shape, calls):
    with Tracer(target.pid, "--native", f"probe_cost:{shape}") as tracer:
        cost = target.run(shape, calls)
        report = tracer.report()
    assert report.calls() == {shape: calls}
    return cost, report["health"]["overhead_ns"] / calls


def under_bpftrace(target, shape, calls):
    """The same work: count the calls and sum their time."""
    site = f"{os.readlink(f'/proc/{target.pid}/exe')}:{shape}"
    script = f"""uprobe:{site} {{ @start[tid] = nsecs; }}
        uretprobe:{site} {{ @time = stats(nsecs - @start[tid]); delete(@start[tid]); }}"""
    with (
        tempfile.TemporaryFile() as output,
        Child(["bpftrace", "-p", target.pid, "-e", script], stdout=output, stderr=output) as peer,
    ):
        wait_until(lambda: target.run(shape, 100) > 300)
        time.sleep(0.5)  # for its second probe
        cost = target.run(shape, calls)
        peer.process.send_signal(signal.SIGINT)
        peer.process.wait()
        output.seek(0)
        assert int(re.search(rb"count (\d+)", output.read())[1]) >= calls
    return cost


def probe_cost_target(directory):
    return Target(compile_workload("cc", "probe_cost.c", Path(directory, "probe_cost"), "-O2"))


def native():
    """What timing one call costs, beside bpftrace's uprobe and uretprobe."""
    with tempfile.TemporaryDirectory() as directory, probe_cost_target(directory) as target:
        for shape in target.hello:
            rounds = [
                (*under_execprof(target, shape, 30_000), under_bpftrace(target, shape, 30_000))
                for _ in range(ROUNDS)
            ]
            ours, estimate, theirs = (median(side) / 1000 for side in zip(*rounds, strict=True))
            name = f"{shape}: {ours:.1f} us (estimate {estimate:.1f}) to {theirs:.1f}"
            ratio = median(theirs / ours for ours, _, theirs in rounds)
            show(name, ratio, "x", at_least=5 if shape == "leaf_endbr64" else 1)


def memory():
    """Resident memory as the number of calls grows tenfold."""
    with (
        tempfile.TemporaryDirectory() as directory,
        probe_cost_target(directory) as target,
        Tracer(target.pid, "--native", "leaf_push") as tracer,
    ):
        target.run("leaf_push", 500_000)
        before = resident_mib(tracer.pid)
        ns_a_call = target.run("leaf_push", 4_500_000)
        show(
            "growth from 0.5 to 5 million calls",
            resident_mib(tracer.pid) - before,
            "MiB",
            at_most=0.5,
        )
        show("events a second meanwhile", 2e3 / ns_a_call, "M", at_least=0.5)
        show("events lost", tracer.report()["health"]["lost_events"], "", at_most=0)


SECTIONS = {kind: functools.partial(overhead.slowdown, kind) for kind in overhead.KINDS}
SECTIONS |= {
    section.__name__: section
    for section in [
        attach,
        crowd,
        overhead.accuracy,
        inspect,
        native,
        runtimes.many,
        runtimes.executorch,
        llama.llama,
        launches.cuda,
        memory,
    ]
}
GROUPS = {
    "pipelines": ["example", "fresh-threads", "flux", "sdxl"],
    "inductor": ["compiled", "compiled-flux"],
    "models": ["smollm2", "resnet18"],
    "profiler": ["attach", "crowd"],
}


def main():
    names = [name for word in sys.argv[1:] for name in GROUPS.get(word, [word])] or SECTIONS
    if set(names) - set(SECTIONS):
        sys.exit(f"Choose among: {', '.join(SECTIONS | GROUPS)}")
    missed = []
    for name in names:
        section, start = SECTIONS[name], time.monotonic()
        print(f"{name}: {getattr(section, 'func', section).__doc__}", flush=True)
        section()
        print(f"  ({time.monotonic() - start:.0f} s)", flush=True)
        missed += [f"{name}: {miss}" for miss in misses]
        misses.clear()
    print(f"Missed: {'; '.join(missed)}" if missed else "All limits met.")


if __name__ == "__main__":
    main()

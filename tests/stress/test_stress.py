"""make stress: far more than users bring. It prints the figures of docs/accuracy.md."""

import os
import random
import re
import signal
import subprocess
import sys
import time
from statistics import median

import pytest

import kernel_objects
from harness import (
    COMMAND,
    EXACTLY,
    PATIENCE,
    PRESET,
    WORKLOADS,
    Child,
    Target,
    Tracer,
    code_of,
    compile_many,
    compile_workload,
    cpu_seconds,
    read_line,
    resident_mib,
    trace,
    wait_until,
)

ROUNDS = int(os.environ.get("ROUNDS", 1000))
USUAL_SECONDS = int(os.environ.get("USUAL_SECONDS", 60))
PYTHON = os.path.realpath(sys.executable)
ENGINES = pytest.mark.parametrize("engine", ["uprobe", "watch"])


@pytest.fixture
def toil():
    with Target(PYTHON, WORKLOADS / "toil.py") as target:
        yield target


@pytest.fixture
def crowd(tmp_path):
    program = compile_workload("cc", "crowd.c", tmp_path / "crowd", "-O1", "-pthread")
    with Target(program) as target:
        yield target


def share_of_a_core(pid, seconds):
    before = cpu_seconds(pid)
    time.sleep(seconds)
    return (cpu_seconds(pid) - before) / seconds


def assert_requests(report, made):
    truth = {"E2E execute": made, "component/text_encoder": made, "component/unet": 4 * made}
    report.assert_truthful({"Painter": truth})
    return f"{report.row('E2E execute', pipeline='Painter')['calls']}, marked: {report.marked()}"


def test_attach_and_detach_or_kill_at_random_moments(toil, show):
    luck, killed, attached = random.Random(6), 0, 0
    choices = [
        [[*PRESET, "--engine", engine] for engine in ("auto", "uprobe", "watch")],
        [[], [], ["--py", "__main__:mix", "--py", "__main__:pieces"]],
        [[], ["--native", "libz:crc32*", "--native", "libc:fork", "--native", "libc:sem_*"]],
        [[], [], [], ["--follow"]],
    ]
    toil.run("begin")
    toil.run("busy", 1, 1)
    pristine, objects = code_of(toil.pid), kernel_objects.ids()
    for _ in range(ROUNDS):
        argv = [COMMAND, "-p", toil.pid, *(w for choice in choices for w in luck.choice(choice))]
        with Child(argv, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as tracer:
            if luck.random() < 0.25:  # while it loads, measures or attaches
                time.sleep(luck.uniform(0.02, 0.4))
                ending = signal.SIGKILL
            else:
                while not (line := read_line(tracer.process.stderr)).count(": tracing"):
                    assert line, "it did not attach"
                attached += 1
                time.sleep(luck.uniform(0, 0.4))
                ending = luck.choice([signal.SIGINT, signal.SIGINT, signal.SIGKILL])
            tracer.process.send_signal(ending)
            if ending == signal.SIGINT and luck.random() < 0.25:  # while it detaches
                time.sleep(luck.uniform(0, 0.1))
                tracer.process.kill()
            status = tracer.process.wait(PATIENCE)
        assert status in (0, -signal.SIGKILL)
        killed += status != 0
    right, wrong = toil.run("end")
    assert right > ROUNDS and not wrong
    wait_until(lambda: code_of(toil.pid) == pristine)
    wait_until(lambda: kernel_objects.ids() <= objects)
    _, report = trace(toil, [*PRESET, "--engine", "watch"], "busy", 1, 500)
    assert report["health"]["engine"] == "watch"  # so the debug registers are free
    assert toil.finish() == 0
    show(f"{ROUNDS} rounds, {attached} fully attached, {killed} killed; {right} results, all right")


@ENGINES
def test_256_busy_python_threads(toil, engine, show):
    (made, wrong), report = trace(toil, [*PRESET, "--engine", engine], "busy", 256, 8)
    assert (made, wrong) == (256 * 8, 0)
    show(f"{made} requests; counted {assert_requests(report, made)}")


@pytest.mark.parametrize("calls", [250, 2000])
def test_256_busy_native_threads(crowd, calls, show):
    """They can keep the reader waiting for a second. The ring holds the fewer calls."""
    made, report = trace(crowd, ["--native", "step"], "busy", 256, calls)
    counted, lost = report.calls()["step"], report["health"]["lost_calls"]
    assert counted + lost == made and (not lost or (calls > 250 and report.marked()))
    show(f"{made} made = {counted} counted + {lost} lost")


@ENGINES
def test_100_000_brief_python_threads(toil, engine, show):
    with Tracer(toil.pid, *PRESET, "--engine", engine) as tracer:
        made, wrong = toil.run("brief", 100_000)
        peak = resident_mib(tracer.pid, "VmHWM")
        report = tracer.report()
    assert (made, wrong) == (100_000, 0)
    show(f"counted {assert_requests(report, made)}; peak {peak:.0f} MiB")


@pytest.mark.parametrize("arguments", [[], ["--follow"]])
def test_100_000_brief_native_threads(crowd, arguments):
    made, report = trace(crowd, ["--native", "step", *arguments], "storm", 100_000, 2)
    report.assert_exact()
    assert report.calls() == {"step": made}


def test_recursion(crowd):
    with Target(PYTHON, WORKLOADS / "functions.py") as target:
        clocks, report = trace(target, ["--py", "__main__:recurse"], "call_recursive", 1000)
    report.assert_exact()
    assert report.calls() == {"recurse": 1000}
    truth = clocks["recurse"]
    assert truth["inside"] <= report.row("recurse")["total_ns"] <= truth["outside"]
    made, report = trace(crowd, ["--native", "descend"], "deep", 4, 1000)
    report.assert_exact()
    assert report.calls() == {"descend": made}


def test_recursion_beyond_the_limit(crowd):
    made, report = trace(crowd, ["--native", "descend"], "deep", 1, 20_000)
    assert (report.calls(), report.marked()) == ({"descend": 16_384}, {"descend": "lossy"})
    assert report["health"]["lost_calls"] == made - 16_384
    assert any("more than 16384 deep" in note for note in report["notes"])


@ENGINES
def test_a_pipeline_is_deleted_and_rebuilt(toil, engine, show):
    (made, wrong), report = trace(toil, [*PRESET, "--engine", engine], "rebuild", 1000)
    assert (made, wrong) == (1000, 0)
    for pipeline in ("Sketcher", "Painter"):
        assert report.row("E2E execute", pipeline=pipeline)["calls"] == made
    # One that is gone before it has been read leaves its components without their names.
    if "late" not in report.marked().values():
        report.assert_truthful({"Sketcher": {"component/transformer": made}})
        assert_requests(report, made)
    else:
        assert {row["coverage"] for row in report["components"]} == {"late"}
    show(f"counted {made}, marked: {report.marked()}")


def stall_at_random(tracer, seconds):
    luck, deadline = random.Random(7), time.monotonic() + seconds
    while time.monotonic() < deadline:
        with tracer.stopped():
            time.sleep(luck.uniform(0, 1))
        time.sleep(luck.uniform(0, 0.3))


@pytest.mark.parametrize("kind", ["native", "python"])
def test_an_event_storm(crowd, toil, kind, show):
    target, arguments, request = {
        "native": (crowd, ["--native", "step"], ["storm", 8, 1_000_000]),
        "python": (toil, ["--py", "__main__:mix"], ["storm", 2_000_000]),
    }[kind]
    with Tracer(target.pid, *arguments) as tracer:
        warmed = target.run(*request[:-1], 7)
        time.sleep(0.2)  # until it has told BPF which functions are of no interest
        target.begin(*request)
        with tracer.stopped():
            time.sleep(4)  # long enough for the ring to fill
        stall_at_random(tracer, 4)
        made = warmed + target.answer()
        report = tracer.report()
    (counted,), lost = report.calls().values(), report["health"]["lost_calls"]
    assert lost and counted + lost == made
    show(f"{made} made = {counted} counted + {lost} lost")


def test_two_thousand_functions(tmp_path, show):
    with (
        Target(compile_many(tmp_path, 2000)) as target,
        Tracer(target.pid, "--native", "many_*", report_format="text") as tracer,
    ):
        target.run(3)
        start = time.monotonic()
        tracer.process.send_signal(signal.SIGINT)
        while "Health" not in tracer.printed():
            time.sleep(0.001)
        reported = time.monotonic() - start
        assert len(re.findall(r"^many_\d+ +3 ", tracer.text(None), re.M)) == 2000
        show(f"report after {reported:.2f} s, exit after {time.monotonic() - start:.2f} s")


def test_more_processes_than_the_limit(toil, show):
    with Tracer(toil.pid, "--follow", *EXACTLY, "--interval", 1) as tracer:
        start = time.monotonic()
        toil.run("crowd_of_children", 520)
        try:
            # The kernel verifies the BPF programs anew for each process.
            wait_until(lambda: "no more than 512 processes" in tracer.printed(), seconds=520)
            # The last may still be at it. At full pace, 150 readers would take two processors.
            wait_until(lambda: share_of_a_core(tracer.pid, 5) < 1, seconds=120)
            attaching = time.monotonic() - start
            idle = share_of_a_core(tracer.pid, 10)
        finally:
            assert toil.run("dismiss") == 520
        peak = resident_mib(tracer.pid, "VmHWM")
        assert '"coverage": "exact"' not in tracer.text().splitlines()[-1]
    show(f"attached in {attaching:.0f} s, then {idle:.0%} of a core; peak {peak:.0f} MiB")
    assert idle < 1


def test_memory_is_flat_over_ten_times_the_usual_run(toil, tmp_path, show):
    outputs = ["--metrics", tmp_path / "metrics", "--trace", "/dev/zero", "-o", "/dev/null"]
    patterns = [*PRESET, "--py", "__main__:pieces", "--native", "libz:crc32"]
    toil.run("begin")
    with Tracer(toil.pid, *patterns, *outputs, "--interval", 1) as tracer:
        sizes = []
        for _ in range(10 * USUAL_SECONDS):
            time.sleep(1)
            sizes.append(resident_mib(tracer.pid))
        tracer.text()
    assert not toil.run("end")[1]
    # It rises and falls with the timeline's backlog, and with the threads that are remembered.
    first, last = median(sizes[:USUAL_SECONDS]), median(sizes[-USUAL_SECONDS:])
    show(f"{first:.1f} MiB in the first tenth, {last:.1f} in the last, at most {max(sizes):.1f}")
    assert last < 1.15 * first

"""The target never notices, whatever happens to the profiler."""

import os
import random
import re
import subprocess
import time
from pathlib import Path

import pytest

from harness import (
    WORKLOADS,
    Target,
    Tracer,
    code_of,
    compile_workload,
    repeated,
    trace,
    wait_until,
)

PATTERNS = ["--py", "__main__:nothing", "--native", "libc:getpid"]


def test_the_target_runs_on_after_kill_9(target):
    luck = random.Random(9)
    pristine = code_of(target.pid)
    for _ in range(3):
        with Tracer(target.pid, *PATTERNS) as tracer:
            assert code_of(target.pid) != pristine
            target.begin("call_in_threads", 4, 15_000)
            time.sleep(luck.uniform(0, 0.1))
            tracer.process.kill()
        assert target.answer() is None
        wait_until(lambda: code_of(target.pid) == pristine)
    assert trace(target, PATTERNS, "call_nothing", 10)[1].calls() == {"nothing": 10}
    assert target.finish() == 0


def test_the_target_is_never_stopped_or_ptraced(any_target, engine):
    def status():
        lines = Path(f"/proc/{any_target.pid}/status").read_text().splitlines()
        wanted = ("State", "TracerPid", "SigPnd", "ShdPnd", "voluntary_ctxt_switches")
        return [line for line in lines if line.startswith(wanted)]

    wait_until(lambda: "sleeping" in status()[0])
    before = status()
    with Tracer(any_target.pid, *PATTERNS) as tracer:
        assert status() == before
        tracer.report()
    assert status() == before


def test_a_child_is_neither_counted_nor_harmed(target, engine):
    status, report = trace(target, PATTERNS, "call_in_child", 100)
    assert status == 7
    assert "nothing" not in report.calls()


def test_a_child_that_stays_is_rid_of_the_breakpoints(any_target):
    pristine = code_of(any_target.pid)
    with Tracer(any_target.pid, "--py", "__main__:nothing") as tracer:
        child = any_target.run("become_child")
        any_target.run("call_nothing", 10)
        if not os.environ.get("EXECPROF_CLASSIC_UPROBES"):  # those go one by one, as they are hit
            wait_until(lambda: code_of(child) == pristine)
        assert code_of(any_target.pid) != pristine
        assert "nothing" not in tracer.report().calls()
    assert any_target.finish() == 0


def test_two_profilers_on_one_target_and_one_on_its_twin(any_python, any_target, engine):
    with (
        Target(any_python, WORKLOADS / "functions.py") as twin,
        Tracer(any_target.pid, *PATTERNS) as first,
        Tracer(any_target.pid, *PATTERNS) as second,
        Tracer(twin.pid, *PATTERNS) as third,
    ):
        any_target.run("call_nothing", 30)
        twin.run("call_nothing", 4)
        counts = [tracer.report().calls() for tracer in (first, second, third)]
    assert counts == [{"nothing": 30}, {"nothing": 30}, {"nothing": 4}]


def test_attaching_to_a_busy_target_pairs_every_call(target, engine):
    target.begin("call_every_kind", 10**9)
    for _ in range(3):
        with Tracer(
            target.pid, "--py", "__main__:Worker.of_class", "--py", "*:call_every_kind", "-d", 0.1
        ) as tracer:
            report = tracer.report(send=None)
        report.assert_exact()
        assert report.calls().keys() == {"Worker.of_class"}
        assert report.row("call_every_kind")["open_ns"] == report["duration_ns"]
        assert report["health"]["incomplete_calls"] <= 3


@pytest.mark.parametrize(
    "patterns",
    [
        ["libc:*context", "libc:*jmp", "libc:clone", "libc:pthread_create"],
        ["_Unwind_R*", "_Unwind_Find_FDE", "__cxa_throw", "__cxa_*_catch", "__gxx_personality_v0"],
    ],
    ids=["stack-switching", "unwinding"],
)
def test_probing_the_functions_that_handle_stacks_themselves(patterns, tmp_path):
    program = compile_workload("g++", "native.cpp", tmp_path / "native", "-O2", "-pthread")
    requests = ["catches", "call_leaps", "call_fiber", "call_threads"]
    with Target(program) as target:
        with Tracer(target.pid, *repeated("--native", *patterns)) as tracer:
            traced = [target.run(request, 6)["sum"] for request in requests]
            assert len(tracer.report().calls()) >= 3
        assert traced == [target.run(request, 6)["sum"] for request in requests]


def test_a_cuda_call_is_unwound_by_an_exception_or_a_cancellation(tmp_path):
    flags = ["-O2", "-fexceptions", "-shared", "-fPIC"]
    driver = compile_workload("cc", "cuda_forms.c", tmp_path / "libcuda.so.1", *flags)
    program = compile_workload("g++", "cuda_unwinds.cpp", tmp_path / "unwinds", "-pthread", driver)
    with Target(program) as target:
        freed, report = trace(target, [], "again")
    assert freed == target.hello == 9
    assert report.calls() == {"cuCtxSynchronize": 1, "cuLaunchKernel": 1, "cuModuleLoad": 1}
    assert all(row["total_ns"] >= 1_000_000 for row in report["cuda"])  # the sleep is inside


def test_all_of_many_classic_probes_are_removed(any_target, monkeypatch):
    monkeypatch.setenv("EXECPROF_CLASSIC_UPROBES", "1")
    pristine = code_of(any_target.pid)
    _, report = trace(any_target, [*PATTERNS, "--native", "libc:mq_*"], "call_nothing", 3)
    assert report.calls() == {"nothing": 3}
    wait_until(lambda: code_of(any_target.pid) == pristine)


@pytest.mark.parametrize("filtered", ["process", "thread"])
def test_a_target_under_a_seccomp_allow_list(filtered, tmp_path):
    program = compile_workload("cc", "plain.c", tmp_path / "plain", "-O2", "-pthread")
    with Target(program, filtered) as target:
        answer, report = trace(target, ["--native", "*_step"], 100)
        assert (answer, target.finish()) == (3 * 5050, 0)
    report.assert_exact()
    assert report.calls() == {"near_step": 100, "far_step": 100}


def test_go_moves_its_stacks_in_peace(tmp_path):
    build = ["go", "build", "-o", tmp_path / "goroutines", WORKLOADS / "goroutines.go"]
    subprocess.run(build, check=True, env={"PATH": "/usr/bin", "GOCACHE": tmp_path / "cache"})
    with Target(tmp_path / "goroutines") as target:
        answer, report = trace(target, ["--native", "main.descend"], 20)
        assert (answer, target.run(1), target.finish()) == (19900, 19900, 0)
    row = report.row("main.descend")
    assert row["calls"] <= 20 * 200 and (row["calls"] == 20 * 200 or row["coverage"] != "exact")


def test_all_that_stays_is_the_mapping_that_the_manual_names(any_target):
    def mappings():
        text = Path(f"/proc/{any_target.pid}/maps").read_text()
        return set(re.findall(r"^\S+ ..x. .* (\S*)$", text, re.M))

    before = mappings()
    trace(any_target, PATTERNS, "call_in_threads", 2, 10)
    assert all(name.startswith("[uprobes") for name in mappings() - before)
    assert "`[uprobes]`" in (WORKLOADS.parents[1] / "docs/accuracy.md").read_text()

"""Scopes, from C and from Python."""

import dataclasses
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from harness import COMMAND, PATIENCE, ROOT, WORKLOADS, breakpoints, compile_workload

BINDING = {"PYTHONPATH": str(ROOT / "bindings/python"), "LD_LIBRARY_PATH": str(ROOT / "build")}


def run(*argv, status=0, env=None, **options):
    argv, env = [str(word) for word in argv], os.environ | BINDING | (env or {})
    result = subprocess.run(
        argv, capture_output=True, text=True, timeout=PATIENCE, env=env, **options
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    """It is built as the command is, with sanitizers or without."""
    build = Path(COMMAND).parent
    flags = [f"-I{ROOT}/user", build / "libexecprof.a", "-pthread"]
    flags += [f"-l{name}" for name in ["bpf", "capstone", "jansson", "iberty", "elf", "z", "m"]]
    flags += ["-fsanitize=address,undefined"] * (build.name == "sanitized")
    program = compile_workload("cc", "scopes.c", tmp_path_factory.mktemp("c") / "scopes", *flags)
    return lambda name, **options: run(program, name, **options)


def test_the_last_to_close_detaches_and_reports_for_all(trial):
    before, _, report = trial("nesting").partition("last\n")
    assert before == "" and report.count("Summary:") == 1
    assert re.search(r"^part +4 ", report, re.M) and "\nother" not in report


def test_snapshots_outlive_the_scope_and_can_be_searched(trial):
    preset = "name own\nwhole native request\ncomponent native part\n"
    assert json.loads(trial("look_ups", input=preset))["summary"]["requests"] == 1


@pytest.mark.parametrize("name", ["threads", "own_calls", "leftovers", "failures"])
def test_what_the_trial_itself_checks(trial, name):
    assert trial(name) == ""


def test_a_fork_leaves_the_scope_to_its_parent(trial):
    assert trial("forking").count("Summary:") == 1


@pytest.fixture
def execprof():
    import ctypes

    import execprof

    ctypes.CDLL(ROOT / "build/libexecprof.so")  # which then answers to its soname
    return execprof


def test_python_on_another_process(execprof, service):
    unprobed = breakpoints(service.pid)
    with execprof.Scope(service.pid, preset="diffusers", engine="uprobe") as scope:
        service.run("generate", 2)
        early = scope.stats()
        with execprof.Scope(service.pid) as inner:
            clocks = service.run("generate", 3)
        assert breakpoints(service.pid) > unprobed
    assert breakpoints(service.pid) == unprobed
    service.run("generate")

    requests = [each.pipeline("Painter") for each in (early, inner.stats(), scope.stats())]
    assert [(row.name, row.calls) for row in requests] == [("E2E execute", n) for n in (2, 3, 5)]
    unet, own = inner.stats().component("component/unet", "Painter"), clocks["component/unet"]
    assert unet.calls == own["calls"] and own["inside"] < unet.total_ns < own["outside"]
    assert unet.avg_ns == unet.total_ns / unet.calls and unet.settled is None
    assert scope.stats().method("scheduler.step").calls == 15 and early.summary.requests == 2
    assert re.search(r"^component/unet +15 ", scope.report(unit="us"), re.M)
    assert scope.report("csv").startswith("table,name,")
    with pytest.raises(dataclasses.FrozenInstanceError):
        unet.calls = 0
    with pytest.raises(KeyError, match="there are: component/unet"):
        early.component("component/vae")


def test_errors_are_exceptions(execprof, service):
    for arguments, kind, message in [
        ({"pid": 2**31 - 1}, execprof.Error, "no such process"),
        ({"pid": 2**32 + service.pid}, execprof.UsageError, "is no process ID"),
        ({"py": "no_colon"}, execprof.UsageError, "expected MODULE:QUALNAME"),
        ({"py": ["a:b\0c"]}, execprof.UsageError, "has a NUL"),
    ]:
        with pytest.raises(execprof.Error, match=message) as raised:
            execprof.Scope(**{"pid": service.pid} | arguments)
        assert raised.type is kind
    with (
        pytest.raises(execprof.Error, match="did you mean __main__:Painter"),
        execprof.Scope(pid=service.pid, py="__main__:Panter.__call__"),
    ):
        pass
    never = {"pid": service.pid, "py": "never:imported"}
    with (
        pytest.raises(execprof.Error, match="never:imported matches no function"),
        execprof.Scope(**never),
    ):
        pass
    with pytest.raises(ZeroDivisionError), execprof.Scope(**never) as scope:
        raise ZeroDivisionError
    assert scope.stats().methods == ()


def test_python_on_itself(python):
    ours = json.loads(run(python, WORKLOADS / "scoped.py").partition("\n")[0])
    assert ours == {"reads": list(range(1, 51)), "inner": 1, "requests": 3, "steps": 12}


def test_python_forks_while_another_thread_attaches():
    assert run(sys.executable, WORKLOADS / "scoped_fork.py").partition("\n")[0] == "2"


def test_the_example_fails_a_stage_that_syncs_too_often(stand_in):
    example = ROOT / "examples/test_sync_budget.py"
    argv = [sys.executable, "-m", "pytest", "-c", os.devnull, "-p", "no:cacheprovider", example]
    env = {"CUDART": str(stand_in.directory / "libcudart.so")}
    assert "1 passed, 1 xfailed" in run(*argv, env=env)
    said = run(*argv, "--runxfail", env=env, status=1)
    line = example.read_text().partition("as reading a loss")[0].count("\n") + 1
    assert f"4 at {example}:{line}" in said and "assert 5 <= " in said

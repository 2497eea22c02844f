"""doctor: what it finds is so, and each fault comes with its remedy."""

import re

import pytest

from harness import WORKLOADS, Child, Target, code_of, compile_workload, execprof


def examine(*arguments, status=0, **options):
    """Verdict, text and remedy, by subject."""
    result = execprof("doctor", *arguments, **options)
    assert (result.returncode, result.stderr) == (status, ""), result.stdout
    lines = re.findall(r"^(ok|warn|FAIL) +(.{12}) (.*)\n(?: +-> (.*))?", result.stdout, re.M)
    assert all(bool(remedy) == (verdict != "ok") for verdict, _, _, remedy in lines)
    return {subject.strip(): (verdict, text, remedy) for verdict, subject, text, remedy in lines}


@pytest.fixture
def refuse(tmp_path):
    return compile_workload("cc", "refuse.c", tmp_path / "refuse")


def test_a_sound_host():
    findings = examine()
    for subject in ("processor", "kernel", "BTF", "privileges", "lockdown", "watchpoints"):
        assert findings[subject][0] == "ok"
    assert "process" not in findings


def test_a_process_is_described_and_left_alone(stand_in, python):
    with stand_in.python(python) as target:
        pristine = code_of(target.pid)
        findings = examine("-p", target.pid)
        assert code_of(target.pid) == pristine
    assert findings["interpreter"][1].startswith(f"CPython {python.version} in /")
    assert findings["CUDA"][1].endswith(str(stand_in.directory / "libcuda.so.1"))


def test_a_runtime_without_a_driver(runtime_stand_in):
    with runtime_stand_in.native() as target:
        findings = examine("-p", target.pid)
    assert findings["CUDA"][1].endswith("libcudart.so")
    assert "--native" in findings["frameworks"][2]


def test_an_interpreter_that_is_refused(refused_python):
    with Target(refused_python, WORKLOADS / "functions.py") as target:
        assert "is not supported" in examine("-p", target.pid, status=1)["interpreter"][1]


def test_a_process_that_is_gone():
    with Child(["true"]) as child:
        child.process.wait()
    assert examine("-p", child.pid, status=1)["process"][1] == f"no such process: {child.pid}"


HIDE_BTF = 'mount -t tmpfs none /sys/kernel/btf && exec "$@"'


@pytest.mark.parametrize(
    ("prefix", "subject", "remedy"),
    [
        (["setpriv", "--bounding-set=-sys_admin,-bpf"], "privileges", "sudo"),
        (["unshare", "--map-root-user"], "privileges", "on the host"),
        (["unshare", "--mount", "sh", "-c", HIDE_BTF, "sh"], "BTF", "CONFIG_DEBUG_INFO_BTF"),
    ],
    ids=["capabilities", "rootless", "btf"],
)
def test_faults_of_the_host(prefix, subject, remedy):
    findings = examine(prefix=prefix, status=1)
    assert [name for name, finding in findings.items() if finding[0] == "FAIL"] == [subject]
    assert remedy in findings[subject][2]


@pytest.mark.parametrize(
    ("call", "subject", "verdict"),
    [("bpf", "kernel", "FAIL"), ("perf_event_open", "watchpoints", "warn")],
)
def test_a_seccomp_profile_that_refuses(refuse, call, subject, verdict):
    found, _, remedy = examine(prefix=[refuse, call], status=int(verdict == "FAIL"))[subject]
    assert found == verdict and call in remedy

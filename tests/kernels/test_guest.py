"""What can only be done to a kernel that is thrown away. These tests run last, and in order."""

import os
from pathlib import Path

from e2e.test_containers import LEAST, SYSTEM_PYTHON
from e2e.test_doctor import examine
from harness import NOBODY, Target, Tracer, as_user, assert_fails, execprof

LOCKDOWN = Path("/sys/kernel/security/lockdown")
PARANOIA = Path("/proc/sys/kernel/perf_event_paranoid")
NOTHING = ["--py", "__main__:nothing", "--engine", "uprobe"]


def assert_traces(target, *arguments, **options):
    with Tracer(target.pid, *NOTHING, *arguments, **options) as tracer:
        target.run("call_nothing", 5)
        assert tracer.report().calls() == {"nothing": 5}


def test_the_kernel_is_the_one_that_was_asked_for():
    assert os.uname().release == os.environ["TEST_RELEASE"]


def test_sys_admin_is_named_wherever_it_is_needed(public, public_command):
    """By the older uprobes of most kernels, and by Debian's level 3 of perf_event_paranoid."""
    least, more = as_user(NOBODY, *LEAST), as_user(NOBODY, *LEAST, "sys_admin")
    findings = examine(prefix=more)
    assert findings["watchpoints"][0] == findings["--follow"][0] == "ok"
    with Target(SYSTEM_PYTHON, public / "functions.py") as target:
        assert_traces(target, prefix=more)
        result = execprof("-p", target.pid, *NOTHING, "-d", 0.01, prefix=least)
    if result.returncode:
        assert findings["uprobes"][0] != "ok"
        assert_fails(result, "SYS_ADMIN")
        assert "SYS_ADMIN" in examine(prefix=least, status=1)["kernel"][2]
        return
    findings = examine(prefix=least)
    for subject in ("watchpoints", "--follow"):
        assert ("SYS_ADMIN" in findings[subject][2]) == (int(PARANOIA.read_text()) > 2)


def test_lockdown_at_integrity_is_no_obstacle(any_target):
    LOCKDOWN.write_text("integrity")
    assert_traces(any_target, "--follow")


def test_lockdown_at_confidentiality_is_named_with_its_remedy(any_target):
    LOCKDOWN.write_text("confidentiality")
    assert_fails(execprof("-p", any_target.pid, *NOTHING), "confidentiality", "lockdown=integrity")
    assert "lockdown=integrity" in examine(status=1)["lockdown"][2]

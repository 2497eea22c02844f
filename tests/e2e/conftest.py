"""The interpreters to test on, and the rule that only a missing GPU excuses a skip in CI."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness import WORKLOADS, Target

SUPPORTED = ("3.11", "3.12")


def find_pythons():
    """The system's, the test environment's, pyenv's, and those in $EXECPROF_PYTHONS."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    paths = [
        "/usr/bin/python3",
        sys.executable,
        *sorted(pyenv.glob("versions/3.1[0-9].*/bin/python3")),
        *os.environ.get("EXECPROF_PYTHONS", "").split(),
    ]
    ask = "import platform; print(platform.python_version())"
    return {
        path: subprocess.check_output([path, "-c", ask], text=True).strip()
        for path in dict.fromkeys(map(os.path.realpath, paths))
    }


PYTHONS = find_pythons()
TRACEABLE = [path for path, version in PYTHONS.items() if version.startswith(SUPPORTED)]


def pytest_report_header():
    return [f"Python {version}: {path}" for path, version in PYTHONS.items()]


def pytest_configure():
    if os.geteuid():
        raise pytest.UsageError("the tests load BPF programs: run them as root, as make test does")
    if os.path.realpath(sys.executable) not in TRACEABLE:
        raise pytest.UsageError(
            f"the tests need a Python among {SUPPORTED}: give make a VENV of one"
        )
    for version in SUPPORTED if os.environ.get("CI") else ():
        if not any(found.startswith(version) for found in PYTHONS.values()):
            raise pytest.UsageError(f"CI needs a Python {version}: add one to EXECPROF_PYTHONS")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") and "no GPU" not in str(report.longrepr):
        report.outcome = "failed"
    return report


@pytest.fixture(params=TRACEABLE, ids=PYTHONS.get)
def python(request):
    """Each supported interpreter."""
    return request.param


@pytest.fixture
def any_python():
    return TRACEABLE[0]


@pytest.fixture
def other_pythons():
    return [path for path in PYTHONS if path not in TRACEABLE]


@pytest.fixture
def target(python):
    """workloads/functions.py on each supported interpreter."""
    with Target(python, WORKLOADS / "functions.py") as started:
        yield started


@pytest.fixture
def any_target(any_python):
    with Target(any_python, WORKLOADS / "functions.py") as started:
        yield started

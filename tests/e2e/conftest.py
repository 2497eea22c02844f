"""The interpreters and engines to test on, the order of the files, and the shared fixtures."""

import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest

import harness
from harness import EXACTLY, WORKLOADS, Target
from saved_reports import save
from stand_in import PYTHON, UNET, StandIn, generation, script, stage

SUPPORTED = range(10, 16)
FREE_THREADED = [14]
# From make test-pythons. Then only the tests that depend on the interpreter run, and on these.
OTHERS = os.environ.get("TEST_PYTHONS", "").split()
# From make test-runtimes: other interpreters that have PyTorch, and a backend that takes longer.
DIFFUSERS_PYTHONS = [sys.executable, *os.environ.get("TORCH_PYTHONS", "").split()]
TORCH_PYTHONS = [*DIFFUSERS_PYTHONS, *filter(None, os.environ.get("DYNAMO_PYTHONS", "").split(":"))]
BACKENDS = ["eager", "inductor"] if "TORCH_PYTHONS" in os.environ else ["eager"]
# The files that take longest start first, so that no worker is left running one alone at the end.
LONGEST = ["diffusers", "view", "workers", "installing", "native", "python", "watch", "modules"]


class Python(NamedTuple):
    path: str
    version: str
    minor: int
    free_threaded: bool
    has_jit: bool

    def __str__(self):
        return self.path

    @property
    def traceable(self):
        return self.minor in (FREE_THREADED if self.free_threaded else SUPPORTED)

    @property
    def watchable(self):
        return self.traceable and self.minor >= 11 and not self.free_threaded


def describe(path):
    ask = """if True:
        import platform, sys, sysconfig
        print(platform.python_version(), sys.version_info[1])
        print(sysconfig.get_config_var("Py_GIL_DISABLED") or 0)
        print(int("experimental-jit=yes" in sysconfig.get_config_var("CONFIG_ARGS")))"""
    version, *numbers = subprocess.check_output([path, "-c", ask], text=True).split()
    return Python(path, version, *map(int, numbers))


def find_pythons():
    own = os.path.realpath(sys.executable)
    others = dict.fromkeys(map(os.path.realpath, OTHERS))
    return [describe(path) for path in others if path != own] or [describe(own)]


def pytest_configure(config):
    if os.geteuid():
        raise pytest.UsageError("the tests load BPF programs: run them as root, as make test does")
    if not describe(sys.executable).watchable:
        raise pytest.UsageError("the tests need Python 3.11 to 3.15: give make a VENV of one")
    config.pythons = find_pythons()
    found = {python.minor for python in config.pythons} | {sys.version_info.minor}
    if os.environ.get("CI") and OTHERS and (missing := set(SUPPORTED) - found):
        raise pytest.UsageError(f"CI needs Python 3.{min(missing)}: add it to EXECPROF_PYTHONS")


def pytest_report_header(config):
    return [f"Python {python.version}: {python}" for python in config.pythons]


# A test that asks for one of these runs on each interpreter that is of the kind.
KINDS = {
    "python": lambda python: python.traceable,
    "watchable_python": lambda python: python.watchable,
    "free_threaded_python": lambda python: python.traceable and python.free_threaded,
    "jit_python": lambda python: python.traceable and python.has_jit,
    "refused_python": lambda python: not python.traceable,
}


def pytest_generate_tests(metafunc):
    for name in KINDS.keys() & metafunc.fixturenames:
        pythons = list(filter(KINDS[name], metafunc.config.pythons))
        metafunc.parametrize(name, pythons, ids=lambda python: python.version)


def pytest_collection_modifyitems(items):
    def is_wanted(item):
        if not (kinds := KINDS.keys() & item.fixturenames):
            return not OTHERS
        python = item.callspec.params[kinds.pop()]
        if not isinstance(python, Python):  # there is none of the kind
            return False
        return python.watchable or item.callspec.params.get("engine") != "watch"

    def place(item):
        name = item.path.stem.removeprefix("test_")
        return LONGEST.index(name) if name in LONGEST else len(LONGEST)

    items[:] = sorted(filter(is_wanted, items), key=place)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI, only a missing GPU excuses a skip."""
    report = yield
    if report.skipped and os.environ.get("CI") and "no GPU" not in str(report.longrepr):
        report.outcome = "failed"
    return report


@pytest.fixture
def priority():
    """For a test that relies on getting a core at once: its processes run before other tests'.

    Two such tests would compete again, so they take turns.
    """
    usual = os.getpriority(os.PRIO_PROCESS, 0)
    with open(__file__) as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        harness.renice(os.getpid(), usual - 15)
        yield
        harness.renice(os.getpid(), usual)


@pytest.fixture(params=["uprobe", "watch"])
def engine(request, monkeypatch):
    monkeypatch.setattr(harness, "ENGINE", ["--engine", request.param])
    return request.param


@pytest.fixture(scope="session")
def any_python():
    return os.path.realpath(sys.executable)


@pytest.fixture
def target(python):
    """workloads/functions.py on each supported interpreter."""
    with Target(python, WORKLOADS / "functions.py") as started:
        yield started


@pytest.fixture
def any_target(any_python):
    with Target(any_python, WORKLOADS / "functions.py") as started:
        yield started


def environment_of(python):
    return Path(python).parts[-3]


@pytest.fixture(scope="module", params=TORCH_PYTHONS, ids=environment_of)
def torch_python(request):
    return request.param


@pytest.fixture(params=BACKENDS)
def backend(request):
    return request.param


@pytest.fixture(scope="module")
def compiling(torch_python):
    with Target(torch_python, WORKLOADS / "compiled.py") as started:
        yield started


@pytest.fixture
def dynamo(compiling):
    """workloads/compiled.py, with nothing compiled."""
    compiling.run("forget")
    return compiling


@pytest.fixture
def service(any_python):
    with Target(any_python, WORKLOADS / "service.py") as started:
        yield started


@pytest.fixture(scope="session")
def public():
    """The profiler and the workloads, where any user can reach them."""
    with tempfile.TemporaryDirectory() as directory:
        shutil.copytree(WORKLOADS, directory, dirs_exist_ok=True)
        shutil.copy(harness.COMMAND, Path(directory, "execprof-bpf"))
        subprocess.run(["chmod", "-R", "a+rX", directory], check=True)
        yield Path(directory)


@pytest.fixture
def public_command(public, monkeypatch):
    monkeypatch.setattr(harness, "COMMAND", public / "execprof-bpf")
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")  # that needs ptrace on itself


@pytest.fixture(scope="session")
def stand_in(tmp_path_factory):
    return StandIn(tmp_path_factory.mktemp("driver"))


@pytest.fixture(scope="session")
def runtime_stand_in(tmp_path_factory):
    return StandIn(tmp_path_factory.mktemp("runtime"), with_driver=False)


@pytest.fixture(scope="session")
def saved(any_python, tmp_path_factory):
    """Reports of the service: two usual ones, and one with a slow unet."""
    directory = tmp_path_factory.mktemp("saved")
    with Target(any_python, WORKLOADS / "service.py") as service:
        return {
            name: save(
                directory / f"{name}.json",
                service,
                [*EXACTLY, "--note", f"{name} größe 🙂"],
                *("generate", 8, unet_ms),
            )
            for name, unet_ms in (("usual", 5), ("again", 5), ("slow", 40))
        }


@pytest.fixture(scope="session")
def saved_cuda(any_python, tmp_path_factory, stand_in):
    with stand_in.python(any_python) as target:
        request = script("sync", generation(2, 100, 100), stage(UNET, "launch 0 5 5"))
        return save(tmp_path_factory.mktemp("saved") / "cuda.json", target, PYTHON, request)

"""Where a request's thread was, why a slow one was slow, and the findings."""

import contextlib
import os
import re
import time
from pathlib import Path

import pytest

from harness import WORKLOADS, Target, Tracer, execprof, trace
from stand_in import PYTHON, UNET, script, stage

PRESET = "whole py __main__:handle\nsize items\nmethod py __main__:stage\n"
PARTS = ["cpu_ns", "runqueue_ns", "gil_ns", "gc_ns", "cuda_wait_ns", "blocked_ns"]
SCRIPT = WORKLOADS / "slow_requests.py"

pytestmark = pytest.mark.usefixtures("priority")


@pytest.fixture(scope="module")
def preset(tmp_path_factory):
    (path := tmp_path_factory.mktemp("causes") / "server.preset").write_text(PRESET)
    return ["--preset", path]


@pytest.fixture
def server(python):
    """A free-threaded build has its GIL on, as it does once an old extension is imported."""
    with Target(python, *["-X", "gil=1"] * python.free_threaded, SCRIPT) as started:
        yield started


@pytest.fixture
def any_server():
    with Target("/usr/bin/python3", SCRIPT) as started:
        yield started


def slowest(server, preset, *troubles):
    """The planted request's own clocks, and what the report says of it."""
    truth, report = trace(server, preset, "requests", *troubles)
    for each in report.rows + report["slowest"]:
        assert sum(each[part] for part in PARTS) == each["total_ns"]
    truth = {"queued": 0} | truth
    truth["asleep"] = truth["wall"] - truth["cpu"] - truth["queued"]
    return truth, report["slowest"][0], report


def close(ns):
    return pytest.approx(ns, rel=0.1)


def test_a_garbage_collection(server, preset, engine):
    truth, slow, report = slowest(server, preset, "collect")
    assert slow["gc_ns"] == close(truth["cpu"] - 5e6) and slow["cause"] == "gc"
    assert report.row("stage")["gc_ns"] == close(slow["gc_ns"])
    assert re.match(r"\d+ ms in garbage collection, during stage, in collect", slow["explanation"])
    assert [each["gc_ns"] for each in report["slowest"][1:]] == [0] * 6


def test_a_thread_that_hogs_the_gil(server, preset):
    truth, slow, _ = slowest(server, preset, "share_the_gil")
    assert truth["asleep"] > 50e6 and slow["gil_ns"] == close(truth["asleep"])
    assert slow["cpu_ns"] == close(truth["cpu"])


def test_the_gils_holder_is_named(server, preset):
    _, slow, _ = slowest(server, preset, "starve")
    assert (slow["cause"], slow["size"]) == ("gil", 3)
    assert re.match(
        r"waited \d+ ms for the GIL, held mostly by thread metrics in flush$", slow["explanation"]
    )


def test_sleeping_and_computing(any_server, preset, engine):
    truth, slow, report = slowest(any_server, preset, "wait_for_disk")
    assert (slow["cause"], slow["blocked_ns"]) == ("blocked", close(truth["asleep"]))
    assert report.row("stage")["blocked_ns"] == close(truth["asleep"]) and not slow["gil_ns"]
    assert "during stage, in wait_for_disk (slow_requests.py:" in slow["explanation"]
    truth, slow, _ = slowest(any_server, preset, "crunch")
    assert (slow["cause"], slow["cpu_ns"]) == ("cpu", close(truth["cpu"]))


def test_rivals_for_the_cpu(any_server, preset):
    truth, slow, report = slowest(any_server, preset, "share_the_cpu", "work")
    assert truth["queued"] > 50e6 and slow["runqueue_ns"] == close(truth["queued"])
    assert slow["cause"] == report["findings"][0]["kind"] == "runqueue"


@contextlib.contextmanager
def cgroup():
    """Its file of processes and that of its quota, in whichever version of cgroups has the CPU."""
    old = Path("/sys/fs/cgroup/cpu/cpu.cfs_quota_us").exists()
    parent = Path("/sys/fs/cgroup/cpu" if old else "/sys/fs/cgroup")
    (group := parent / f"execprof-test-{os.getpid()}").mkdir()
    try:
        (group / ("cpu.shares" if old else "cpu.weight")).write_text("10000")
        yield group / "cgroup.procs", group / ("cpu.cfs_quota_us" if old else "cpu.max")
    finally:
        group.rmdir()


def test_throttling_is_a_wait_for_a_cpu(preset):
    with (
        cgroup() as (processes, quota),
        Target("/usr/bin/python3", SCRIPT, env={"QUOTA": quota}) as server,
    ):
        processes.write_text(str(server.pid))
        truth, slow, _ = slowest(server, preset, "throttled", "work")
    assert slow["runqueue_ns"] == close(truth["wall"] - truth["cpu"])
    assert slow["cause"] == "runqueue"


def test_a_large_request_is_compared_with_its_like(server, preset, engine):
    with Tracer(server.pid, *preset) as tracer:
        server.run("large", 150)
        server.run("large", 150)
        requests = tracer.report()["slowest"]
    slower, quicker = (each for each in requests if each["size"] != 3)
    assert (quicker["size"], quicker["shape"], quicker["cause"]) == (150, "150", "size")
    assert quicker["explanation"] == "a size of 150, against the usual 3"
    assert quicker["like_size_ns"] == slower["total_ns"]
    assert slower["like_size_ns"] == quicker["total_ns"]


def test_a_request_that_is_slow_even_for_its_size(any_server, preset):
    """Against the small ones, its time on a CPU grows by more than its sleep."""
    with Tracer(any_server.pid, *preset) as tracer:
        for trouble in ([], [], ["wait_for_tape"]):
            any_server.run("large", 600, *trouble)
        slow = tracer.report()["slowest"][0]
    assert slow["cause"] == "blocked"
    assert "more than usual, during stage, in wait_for_tape" in slow["explanation"]


@pytest.mark.parametrize(("size", "overdue"), [(30, True), (3000, False)])
def test_a_large_request_may_take_longer_before_it_is_overdue(any_server, preset, size, overdue):
    with Tracer(any_server.pid, *preset) as tracer:
        any_server.run("healthy", 4)
        assert any_server.run("stuck", size) == "paused"
        time.sleep(0.8)
        (thread,) = tracer.report()["threads"]
    assert [call["overdue"] for call in thread["running"]] == [overdue]


def test_requests_at_once(any_server, preset):
    _, report = trace(any_server, preset, "at_once", 3)
    assert report["slowest"][0]["explanation"].endswith("; overlapped with 2 others")
    assert report["slowest"][0]["cause"] == "gil" and report["slowest"][-1]["overlaps"] == 0


def test_a_healthy_run_has_no_findings(any_server, preset):
    _, report = trace(any_server, preset, "healthy", 15)
    assert report["findings"] == [] and report["slowest"][-1]["cause"] is None


def test_the_report_ends_with_the_findings(any_server, preset, tmp_path):
    with Tracer(any_server.pid, *preset) as tracer:
        any_server.run("with_loads", 15)
        any_server.run("requests", "wait_for_disk")
        (saved := tmp_path / "run.json").write_text(tracer.text())
    text = execprof("report", saved).stdout
    last = (
        r"Finding: load_adapter \(.*slow_requests.py:\d+\) runs between requests, for (\d+)% .*\n$"
    )
    assert 30 <= int(re.search(last, text)[1]) <= 50
    assert re.search(r"\nSlow at \d.\d s, \S+ ms: was blocked or asleep \d+ ms more", text)


def test_a_sync_in_every_step_and_a_request_that_waits_for_cuda(stand_in, any_python):
    def request(kernel_us):
        return script(*[script(stage(UNET, f"launch_even 0 10 {kernel_us}"), "fetch 0 4")] * 5)

    with stand_in.python(any_python) as target, Tracer(target.pid, *PYTHON) as tracer:
        for kernel_us in (500, 500, 500, 500, 5000):
            target.run(request(kernel_us))
        report = tracer.report()
    slow = report["slowest"][0]
    assert sum(slow[part] for part in PARTS) == slow["total_ns"]
    # The stand-in sleeps while it waits, and that must not count twice.
    assert slow["cause"] == "cuda" and slow["blocked_ns"] < 0.1 * slow["cuda_wait_ns"]
    (finding,) = (each["text"] for each in report["findings"] if each["kind"] == "sync")
    assert re.search(r"gpu_pipeline.py:\d+ waits for the GPU 5 times a request", finding)

"""make stress: what a profiler that is left on a service holds, in its memory and the kernel's."""

import os
import re
import sys
import time
from statistics import median

from test_stress import USUAL_SECONDS

import kernel_objects
from harness import WORKLOADS, Target, Tracer, resident_mib

PYTHON = os.path.realpath(sys.executable)
FILLING_MODELS = 180  # these have more functions than the profile and the metrics have room for


def series_in(metrics):
    return [line for line in metrics.read_text().splitlines() if not line.startswith("#")]


def newest_model(series):
    return max(int(number) for number in re.findall(r'module="model_(\d+)"', "".join(series)))


def test_a_day_of_sampling(tmp_path, show):
    """A hundred times a service that has a request a second, and a new model every 80 seconds."""
    metrics = tmp_path / "execprof.prom"
    with (
        Target(PYTHON, WORKLOADS / "long_day.py") as service,
        Tracer(service.pid, "--engine", "sample", "--metrics", metrics) as tracer,
    ):
        deadline = time.monotonic() + 10 * USUAL_SECONDS
        service.run("begin", 100, 80)
        while service.run("count")["models"] < FILLING_MODELS:
            time.sleep(1)
        sizes, counts, lags = [], [], []
        while time.monotonic() < deadline or len(sizes) < 120:
            time.sleep(1)
            series = series_in(metrics)
            sizes.append(resident_mib(tracer.pid))
            counts.append(len(series))
            lags.append(service.run("count")["models"] - newest_model(series))
        made = service.run("end")
        report = tracer.report()
    first, last = median(sizes[:60]), median(sizes[-60:])
    show(
        f"{made['requests']} requests and threads, {made['models']} models;",
        f"{first:.1f} MiB once full, {last:.1f} at the end, at most {max(sizes):.1f};",
        f"{min(counts)} to {max(counts)} series, {median(lags):.0f} models behind",
    )
    assert last < first + 1
    assert max(counts) - min(counts) <= 10
    # It has not stayed flat by turning new functions away.
    assert median(lags) < 10
    assert f"model_{made['models'] - 2}" in {row["module"] for row in report["functions"]}


def test_64_busy_workers(show):
    """Each sends more events, in one burst, than the smallest ring holds."""
    workers, requests, calls = 64, 4, 1500
    with Target(PYTHON, WORKLOADS / "toil.py") as toil:
        toil.run("hire", workers, requests)
        with Tracer(toil.pid, "--follow", "--native", "libz:crc32_z") as tracer:
            size = 0
            while size < (size := kernel_objects.memory_mib(tracer.pid)):
                time.sleep(2)  # tracers for further workers are still being loaded
            assert toil.run("dismiss") == workers
            report = tracer.report()
    show(f"{size:.0f} MiB of kernel memory; {report.calls()}, marked: {report.marked()}")
    report.assert_exact()
    assert list(report.calls_by_process("crc32_z").values()) == [requests * calls] * workers
    assert size < 256

"""The preset on Modular MAX, from the PID alone."""

import os

import pytest

from harness import WORKLOADS, Target, execprof, trace


@pytest.fixture(scope="module")
def server():
    quiet = os.environ | {"MODULAR_TELEMETRY_ENABLED": "false", "HF_HUB_OFFLINE": "1"}
    with Target(os.environ["MAX_PYTHON"], WORKLOADS / "max_pipelines.py", env=quiet) as started:
        for kind in ("Painter", "Executor"):
            started.run("build", kind)
        yield started


@pytest.mark.parametrize("image", [0, 1])
@pytest.mark.parametrize("kind", ["Painter", "Executor"])
def test_every_row_has_the_workloads_own_count(server, engine, kind, image):
    clocks, report = trace(server, [], "generate", kind, 30, image)
    report.assert_truthful({kind: {name: clock["calls"] for name, clock in clocks.items()}})
    report.assert_exact()
    assert report["health"]["engine"] == "uprobe"  # two classes need more than the registers
    assert engine == "uprobe" or "more than the processor's registers" in report["notes"][0]
    for name, clock in clocks.items():
        row = report.row(name, pipeline=kind)
        assert row["total_ns"] <= clock.get("outside", clocks["E2E execute"]["outside"])
        assert (row in report["components"]) == name.startswith("component/")
        assert row in report["methods"]
    assert {row["pipeline"] for row in report.rows if row["calls"]} == {kind}
    assert report["summary"]["requests"] == 30
    assert not any(row["name"] == "component/scheduler" for row in report.rows)


@pytest.mark.parametrize("request_", [("convert", 3), ("generate", "Painter", 2)])
def test_tensor_ops(server, request_):
    truth = server.run("count_conversions", *request_)
    _, report = trace(server, ["--tensor-ops"], *request_)
    calls = report.calls("Painter") | report.calls()
    assert {name: count for name, count in calls.items() if "tensor/" in name} == truth
    assert len(truth) >= (3 if request_[0] == "convert" else 2)


def test_doctor_and_list(server):
    assert "max, with 2 pipelines" in execprof("doctor", "-p", server.pid).stdout
    listed = [line.split() for line in execprof("-p", server.pid, "--list").stdout.splitlines()]
    assert ["method", "scheduler_step", "Painter"] in listed
    assert ["component", "component/denoiser", "Executor"] in listed


@pytest.mark.parametrize(
    ("kind", "denoiser"),
    [("WanExecutor", "transformer.call_secondary"), ("Flux2KleinExecutor", "denoise_compute")],
)
def test_the_denoisers_of_its_own_executors(server, kind, denoiser):
    server.run("build_real", kind)
    clocks, report = trace(server, [], "execute_real", kind)
    assert f"component/{denoiser}" in clocks
    report.assert_truthful({kind: {name: clock["calls"] for name, clock in clocks.items()}})
    whole = clocks.pop("E2E execute")["outside"]
    asleep = sum(clock["outside"] for clock in clocks.values())  # within the components
    summary = report["summary"]
    assert asleep < summary["ops_ns"] < summary["total_ns"] < whole

"""The preset's corner cases, on every supported interpreter."""

import pytest

from harness import PRESET, WORKLOADS, Target, Tracer, is_callee, trace

pytestmark = pytest.mark.usefixtures("engine")


@pytest.fixture
def shapes(python):
    with Target(python, WORKLOADS / "pipeline_shapes.py") as started:
        yield started


def stages(requests, first, second):
    return {"E2E execute": requests, "component/first": first, "component/second": second}


def test_super_is_not_a_second_request_however_attributes_are_stored(shapes):
    with Tracer(shapes.pid, *PRESET) as tracer:
        for storage in ("inline", "dict", "many", "mixed-keys"):
            shapes.run("call_derived", storage)
        report = tracer.report()
    report.assert_exact()
    assert report.stages("Derived") == stages(4, 12, 4)


def test_a_component_that_is_none_has_no_row(shapes):
    _, report = trace(shapes, PRESET, "call_without_a_component")
    assert [row["name"] for row in report["components"]] == ["component/first"]


def test_a_shared_component_goes_by_its_name_in_the_innermost_pipeline(shapes):
    _, report = trace(shapes, PRESET, "call_combined")
    assert report.stages("Plain") == stages(1, 2, 1)
    assert report.stages("Combined") == {"E2E execute": 1, "component/shared": 1}
    assert (
        report["summary"]["total_ns"] == report.row("E2E execute", pipeline="Combined")["total_ns"]
    )


def test_a_request_that_fails(shapes):
    _, report = trace(shapes, PRESET, "call_failing")
    report.assert_exact()
    assert report.stages("Plain") == stages(2, 1, 2)


def test_a_request_under_way(shapes):
    assert shapes.run("call_pausing") == "paused"
    _, report = trace(shapes, PRESET, "go")
    assert report.stages("Pausing") == {"component/first": 1}
    assert report.row("E2E execute", pipeline="Pausing")["open_calls"] == 1


def test_pipelines_that_die_before_they_can_be_read_are_marked(shapes):
    with Tracer(shapes.pid, *PRESET) as tracer:
        with tracer.stopped():
            shapes.run("call_short_lived", 10)
        report = tracer.report()
    assert report.stages("Plain")["E2E execute"] == 10
    assert {row["coverage"] for row in report.rows if not is_callee(row["name"])} == {"late"}

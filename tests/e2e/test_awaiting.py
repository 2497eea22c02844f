"""A request that is a coroutine owns what it awaits. A generator owns only its steps."""

import pytest

from harness import WORKLOADS, Target, trace

PRESET = """
whole py __main__:handle = request
component py __main__:model = model
component py __main__:remote_model = model
"""


@pytest.fixture
def server(python):
    with Target(python, WORKLOADS / "awaiting.py") as started:
        yield started


@pytest.mark.parametrize(
    ("way", "clients"), [("await", 1), ("await", 3), ("thread", 2), ("task", 2)]
)
@pytest.mark.usefixtures("priority")
def test_the_tax_of_a_coroutine(server, tmp_path, way, clients):
    (preset := tmp_path / "service.preset").write_text(PRESET)
    clocks, report = trace(server, ["--preset", preset], "requests", way, clients)
    report.assert_exact()
    assert report.calls("service") == {"request": 3 * clients, "model": 3 * clients}
    summary = report["summary"]
    assert summary["total_ns"] == report.row("request")["total_ns"] >= clocks["handle"]["inside"]
    assert summary["ops_ns"] == report.row("model")["total_ns"] >= clocks["model"]["inside"]
    tax = 1 - clocks["model"]["inside"] / clocks["handle"]["inside"]
    assert summary["framework_tax"] == pytest.approx(tax, abs=0.05)


@pytest.mark.parametrize("way", ["plain", "async"])
def test_a_generators_share_leaves_out_its_consumer(watchable_python, way):
    with Target(watchable_python, WORKLOADS / "awaiting.py") as server:
        arguments = ["--py", "__main__:stream*=stream", "--py", "__main__:model"]
        clocks, report = trace(server, arguments, "consume", way)
    stream, model = report.row("stream"), report.row("model")
    own_ns = stream["total_ns"] - stream["suspended_ns"]
    assert stream["suspended_ns"] >= model["total_ns"] and own_ns >= clocks["stream"]["inside"]
    assert report["summary"]["total_ns"] == own_ns + model["total_ns"]


def test_a_pipeline_that_yields_previews(server):
    _, report = trace(server, [], "preview", 4)
    report.assert_exact()
    assert report.stages("Previewing") == {"E2E execute": 4, "component/unet": 12}
    request = report.row("E2E execute")
    assert report["summary"]["total_ns"] == request["total_ns"] - request["suspended_ns"]
    assert request["suspended_ns"] >= 12 * 2e6

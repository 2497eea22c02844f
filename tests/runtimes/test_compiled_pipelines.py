"""A real pipeline's rows, however and whenever it is compiled or hooked."""

import time

import pytest

from e2e.conftest import DIFFUSERS_PYTHONS, environment_of
from harness import WORKLOADS, Target, Tracer

SD = "StableDiffusionPipeline"


@pytest.fixture(scope="module", params=DIFFUSERS_PYTHONS, ids=environment_of)
def server(request):
    with Target(request.param, WORKLOADS / "compiled_pipelines.py") as started:
        yield started


def assert_counts(report, *truths):
    report.assert_truthful({SD: {name: sum(each[name] for each in truths) for name in truths[0]}})


@pytest.mark.parametrize("way", ["wrap", "in_place", "blocks", "offload", "offload_and_compile"])
def test_after_the_attach_and_before_it(server, engine, way):
    server.run("build")
    with Tracer(server.pid) as tracer:
        before = server.run("generate", 3)
        server.run(way, "eager")
        time.sleep(0.3)  # a request that follows before the change has been read is marked late
        after = server.run("generate", 2)
        report = tracer.report()
    assert_counts(report, before, after)
    assert all(each["stage"].startswith("component/") for each in report["compiles"])
    report.assert_compiles(server.run("records"))

    with Tracer(server.pid) as tracer:
        made = server.run("generate", 6)
        report = tracer.report()
    assert_counts(report, made)
    assert (report["health"]["engine"], report["compiles"]) == (engine, [])


def test_a_hook_that_is_noticed_within_a_call(server, engine):
    server.run("build")
    with Tracer(server.pid) as tracer:
        before = server.run("generate", 6)
        server.run("hook_to_wake", tracer.pid)
        with tracer.stopped():
            after = server.run("generate", 2)
        report = tracer.report()
    assert_counts(report, before, after)
    assert report["health"]["engine"] == engine


def test_a_new_shape_stalls_one_request(server, backend):
    server.run("build")
    server.run("blocks", backend)
    server.run("generate", 1)
    earlier = len(server.run("records"))
    with Tracer(server.pid) as tracer:
        truths = [server.run("generate", 2, size) for size in (8, 16, 8)]
        report = tracer.report()
    assert_counts(report, *truths)
    report.assert_compiles(server.run("records")[earlier:])
    (compile_,) = report["compiles"]
    assert (compile_["stage"], compile_["kind"]) == ("component/unet", "recompile")
    for name, calls in (("E2E execute", 6), ("component/unet", 18)):
        row = report.row(name, pipeline=SD)
        assert (row["stalled"]["calls"], row["steady"]["calls"]) == (1, calls - 1)
        assert row["stalled"]["compile_ns"] == compile_["total_ns"]
    assert report["slowest"][0]["stages"][0]["name"] == compile_["name"]


def test_compiles_after_a_reset_are_seen_or_marked(server):
    server.run("build")
    server.run("in_place", "eager")
    server.run("generate", 1)
    server.run("forget")
    with Tracer(server.pid, "--engine", "watch") as tracer:
        server.run("generate", 1)
        report = tracer.report()
    seen = sum(each["count"] for each in report["compiles"])
    assert seen == len(server.run("records")) or (seen and "late" in report.marked().values())

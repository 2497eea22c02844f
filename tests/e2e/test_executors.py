"""The MAX preset on any class that has execute and components. tests/runtimes has MAX itself."""

import subprocess

import pytest

from harness import WORKLOADS, Target, Tracer, await_probes, trace


@pytest.fixture
def server(python):
    with Target(python, WORKLOADS / "executors.py") as started:
        yield started


@pytest.mark.parametrize("kind", ["DiffusionPipeline", "Listed", "OnTheInstance", "HeldInTheDict"])
def test_rows_from_the_pid_alone(server, engine, kind):
    server.run("build", kind)
    made, report = trace(server, [], "generate", 8)
    assert report["health"]["engine"] == engine
    report.assert_truthful({kind: made})
    assert report.calls(kind) == made
    components = [row for row in report["components"] if row["calls"]]
    assert {row["name"] for row in components} == {name for name in made if "/" in name}
    assert all(row in report["methods"] for row in components)
    assert report["summary"]["ops_ns"] == sum(row["total_ns"] for row in components)
    assert report["summary"]["requests"] == 8


def test_a_class_without_components_is_no_pipeline(server):
    server.run("build", "Base")
    _, report = trace(server, [], "generate", 5)
    assert report.rows == [] and report["functions"][0]["name"] == "work"


def test_one_that_is_built_after_the_attach(server):
    with Tracer(server.pid, "--preset", "max", "--engine", "uprobe") as tracer:
        server.run("build", "Listed")
        made = server.run("generate", 2)
        assert tracer.report().calls("Listed") == made


def test_a_fork_is_followed(any_python, tmp_path):
    metrics = tmp_path / "metrics"
    with Target(any_python, WORKLOADS / "executors.py") as server:
        server.run("build", "Listed")
        with Tracer(server.pid, "--follow", "--engine", "uprobe", "--metrics", metrics) as tracer:
            await_probes(metrics, [server.run("become_child")])
            made = server.run("generate", 2)
            assert tracer.report().calls("Listed") == made


def test_a_front_end_whose_child_has_the_model_is_followed(any_python, tmp_path):
    (library := tmp_path / "max" / "_core.so").parent.mkdir()
    subprocess.run(["cc", "-shared", "-xc", "/dev/null", "-o", library], check=True)
    with Target(any_python, WORKLOADS / "executors.py") as server:
        worker = server.run("become_worker", library, "Listed")
        made, report = trace(server, [], "generate", 2)
    assert report.calls("Listed") == made
    assert report.calls_by_process("E2E execute") == {worker: 2}


def test_tensor_ops_without_tensors_says_so(server):
    server.run("build", "Listed")
    _, report = trace(server, ["--tensor-ops"], "generate", 1)
    assert any("--tensor-ops has found nothing" in note for note in report["notes"])

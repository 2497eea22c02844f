"""Which interpreters are traced, which are refused, and that none gives wrong numbers."""

import json
import os
import re
import shutil
import struct
import subprocess

import pytest

from harness import ROOT, WORKLOADS, Target, Tracer, compile_workload, execprof, repeated, trace

NOTHING = ["--py", "__main__:nothing"]
PARALLEL = WORKLOADS / "parallel.py"


def assert_refused(python, *phrases):
    with Target(python, WORKLOADS / "functions.py") as target:
        for arguments in ([], NOTHING):
            result = execprof("-p", target.pid, *arguments)
            assert result.returncode == 1
            assert all(phrase in result.stderr for phrase in ("is not supported", *phrases))
        _, report = trace(target, [*NOTHING, "--native", "c:fork"], "call_in_child", 1)
    assert report.calls() == {"fork": 1}
    assert any("is not supported" in note for note in report["notes"])


def assert_sampled(target):
    ns, report = trace(target, ["--engine", "sample"], "compute", 1000)
    hottest = report["functions"][0]
    assert hottest["name"] == "computes"
    assert abs(hottest["self_ns"] - ns) < 2 * hottest["error_ns"]


def test_a_version_from_the_future(tmp_path):
    path = shutil.copy("/usr/bin/python3", tmp_path / "python3")
    version = subprocess.check_output([path, "-c", "import sys; print(sys.hexversion)"])
    image = path.read_bytes()
    path.write_bytes(image.replace(struct.pack("Q", int(version)), struct.pack("Q", 0x036300F0)))
    assert_refused(path, "3.99", "3.10 to 3.15")


def test_an_old_or_free_threaded_build(refused_python):
    assert_refused(refused_python, "free-threaded" if refused_python.free_threaded else "or older")


def test_the_layout_table_is_that_of_the_interpreters_headers(python, tmp_path):
    def settled(table):
        """From 3.13, these are taken from the interpreter at the attach."""
        movable = r".*(interpreter_|gil_holder|_distance).*\n" if python.minor >= 13 else "^$"
        return re.sub(movable, "", table)

    make = ["make", "-sC", ROOT, "layout", f"PYTHON={python}", f"BUILD={tmp_path}"]
    table = subprocess.check_output(make, text=True, env={"PATH": os.environ["PATH"]})
    name = f"3.{python.minor}{'t' * python.free_threaded}.inc"
    assert settled(table) == settled((ROOT / "user/cpython/layouts" / name).read_text())


def test_the_version_is_reported(python, target):
    assert trace(target, NOTHING, "call_nothing", 1)[1]["target"]["python"] == python.version


def test_rows_are_marked_once_the_jit_runs(jit_python):
    for switch, coverage in (("0", "exact"), ("1", "partial")):
        with Target(jit_python, WORKLOADS / "functions.py", env={"PYTHON_JIT": switch}) as target:
            _, report = trace(target, NOTHING, "call_nothing", 20_000)
        assert report.row("nothing")["coverage"] == coverage
        assert any("PYTHON_JIT=0" in note for note in report["notes"]) == (switch == "1")


def test_the_jit_leaves_calls_of_instances_exact(jit_python, engine):
    with Target(jit_python, PARALLEL, env={"PYTHON_JIT": "1"}) as target:
        target.run("build_pipeline")
        target.run("call_pipeline", 20_000)  # so that its loops are compiled
        _, report = trace(target, ["--preset", "diffusers"], "call_pipeline", 5000)
    truth = {"E2E execute": 1, "component/first": 5000}
    report.assert_truthful({"Looping": truth})
    by_name = report.row("component/second", pipeline="Looping")
    assert by_name["coverage"] != "exact" and 0 < by_name["calls"] < 5000


def test_the_jit_leaves_modules_exact_unless_they_are_called_by_name(jit_python):
    with Target(jit_python, PARALLEL, env={"PYTHON_JIT": "1"}) as target:
        target.run("build")
        target.run("call_net_by_name", 5000)
        target.run("truth")
        _, report = trace(target, [], "infer", 200)
        truth = target.run("truth")
        _, by_name = trace(target, [], "call_net_by_name", 200)
    report.assert_exact()
    assert report.module_calls() == {path: row["calls"] for path, row in truth.items()}
    assert by_name.module("Net")["coverage"] != "exact"
    assert by_name.module("Net.blocks.0.conv")["calls"] == 200


def test_the_jit_does_not_hide_that_a_module_without_children_is_called_by_name(jit_python):
    with Target(jit_python, PARALLEL, env={"PYTHON_JIT": "1"}) as target:
        target.run("build")
        target.run("keep_calling_head_by_name")
        _, report = trace(target, [], "sleep", 1)
    marked = {row["name"] for row in report["modules"] if row["coverage"] != "exact"}
    assert marked == {"Net.head"}


@pytest.mark.usefixtures("priority")
def test_the_jit_hides_nothing_from_the_sampler(jit_python):
    with Target(jit_python, PARALLEL, env={"PYTHON_JIT": "1"}) as target:
        assert_sampled(target)


@pytest.mark.parametrize("gil", [0, 1])
def test_functions_in_four_threads_without_the_gil(free_threaded_python, gil):
    names = ["plain", "catches", "raises", "yields"]
    arguments = repeated("--py", *(f"__main__:{name}" for name in names), "made:new")
    with (
        Target(free_threaded_python, "-X", f"gil={gil}", PARALLEL) as target,
        Tracer(target.pid, *arguments) as tracer,
    ):
        assert target.run("call_all", 500) == gil
        target.run("call_new_functions", 1000)
        report = tracer.report()
    report.assert_exact()
    assert report.calls() == dict.fromkeys(names, 2000) | {"raises": 4000, "new": 4000}
    assert report["health"]["incomplete_calls"] == 0


@pytest.mark.parametrize("options", [[], ["-X", "dev"], ["-X", "tlbc=0"]], ids=" ".join)
def test_modules_and_pipelines_without_the_gil(free_threaded_python, options):
    with Target(free_threaded_python, *options, PARALLEL) as target:
        target.run("build_in_a_thread")
        target.run("build_pipeline")
        with Tracer(target.pid, "--preset", "diffusers") as tracer:
            target.run("in_threads", 4, 50)
            target.run("call_pipelines", 10, 20)
            report = tracer.report()
        truth = target.run("truth")
        _, idle = trace(target, ["--preset", "diffusers"], "infer", 1)
    report.assert_exact()
    assert report.module_calls() == {path: row["calls"] for path, row in truth.items()}
    calls = {"E2E execute": 40, "component/first": 800, "component/second": 800}
    assert report.stages("Looping") == calls
    # Only the search of the heap can have found a pipeline that is not called.
    assert idle.row("component/second", pipeline="Looping")["calls"] == 0


@pytest.mark.usefixtures("priority")
def test_samples_of_four_threads_without_the_gil(free_threaded_python):
    with Target(free_threaded_python, PARALLEL) as target:
        assert_sampled(target)


def test_garbage_collection_without_the_gil(free_threaded_python):
    with Target(free_threaded_python, PARALLEL) as target:
        target.run("keep_objects", 1_000_000)
        ns, report = trace(target, ["--py", "__main__:collect"], "collect")
    row = report.row("collect")
    assert 0.7 * ns < row["gc_ns"] <= row["total_ns"]
    assert row["gil_ns"] == 0


@pytest.mark.parametrize("linkage", ["shared", "static"])
def test_python_embedded_in_another_program(linkage, engine, tmp_path):
    ask = "import json, sysconfig; print(json.dumps(sysconfig.get_config_vars()))"
    config = json.loads(subprocess.check_output(["/usr/bin/python3", "-c", ask]))
    flags = ["-O2", "-no-pie", "-fno-pie", "-isystem", config["INCLUDEPY"]]
    if linkage == "shared":
        flags += [f"-lpython{config['VERSION']}"]
    else:  # and nothing is exported, so its own symbol table has to do
        flags += [f"{config['LIBPL']}/{config['LIBRARY']}", "-lm", "-lz", "-lexpat"]
    program = compile_workload("cc", "embedder.c", tmp_path / "server", *flags)
    with Target(program, WORKLOADS / "pipeline_shapes.py") as target:
        assert target.run("call_pausing") == "paused"
        arguments = ["--preset", "diffusers", "--py", "__main__:Model.forward"]
        _, report = trace(target, arguments, "go")
    report.assert_exact()
    assert report.calls("Pausing") == {"component/first": 1, "Model.forward": 1}
    assert report.row("E2E execute", pipeline="Pausing")["open_calls"] == 1

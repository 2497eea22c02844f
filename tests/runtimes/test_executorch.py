"""The preset on ExecuTorch, against its programs, its own profiler and eager PyTorch."""

import collections
import json
import os
import re
import stat
import sys
from pathlib import Path

import numpy
import pytest

from harness import (
    WORKLOADS,
    Target,
    Tracer,
    assert_fails,
    compile_workload,
    elsewhere,
    execprof,
    trace,
    trace_command,
)

WHOLE = "Method::execute"
PACKAGE = Path(os.environ["EXECUTORCH_PATH"])


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    argv = sys.executable, WORKLOADS / "executorch_models.py", tmp_path_factory.mktemp("models")
    with Target(*argv, env=os.environ | {"PYTHONPATH": str(PACKAGE)}) as started:
        yield started


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    root = PACKAGE / "executorch"
    include, lib = root / "include", root / "lib"
    flags = ["-std=c++17", "-w", "-DC10_USING_CUSTOM_GENERATED_MACROS", f"-I{include}"]
    flags += [f"-I{include}/executorch/runtime/core/portable_type/c10", f"-L{lib}"]
    flags += [f"-Wl,-rpath,{lib},--no-as-needed", "-lexecutorch", "-lexecutorch_kernels_optimized"]
    output = tmp_path_factory.mktemp("runner") / "runner"
    return compile_workload("g++", "executorch_runner.cpp", output, *flags)


def times(count, names):
    return {name: count * calls for name, calls in collections.Counter(names).items()}


def split_kernels(report):
    """The calls of the rows that are not XNNPACK's kernels, and of those that are."""
    calls = report.calls("forward")
    kernels = {name: count for name, count in calls.items() if "xnnpack/" in name}
    return {name: count for name, count in calls.items() if name not in kernels}, kernels


@pytest.mark.parametrize("kind", ["mixed", "delegated"])
def test_operator_counts_are_the_programs_own(server, kind):
    program = server.run("load", kind)
    own_ns, report = trace(server, [], "run", kind, 25)
    report.assert_exact()
    assert split_kernels(report)[0] == times(25, [WHOLE, *program["names"]])
    assert {row["name"] for row in report["components"]} == set(program["names"])
    assert ("delegate/XnnpackBackend" in program["names"]) == (kind == "delegated")
    assert report["programs"] == [
        {"file": program["file"], "bytes": os.path.getsize(program["file"])}
    ]
    summary, whole_ns = report["summary"], report.row(WHOLE)["total_ns"]
    assert summary["requests"] == 25 and whole_ns < own_ns
    assert summary["total_ns"] + summary["probes_ns"] == whole_ns
    assert summary["ops_ns"] + summary["other_ns"] == summary["total_ns"]
    assert 0 < summary["uncertainty_ns"] < 2 * summary["probes_ns"]


@pytest.mark.parametrize("kind", ["delegated", "varied"])
def test_the_kernels_in_delegates_are_those_of_its_own_profiler(server, kind):
    server.run("load", kind, 1)
    _, report = trace(server, [], "run", kind, 6)
    report.assert_exact()
    kernels = split_kernels(report)[1]
    assert kernels == server.run("profile", kind)["kernels"] and len(kernels) >= 4
    tree, delegate = report["tree"], report.row("delegate/XnnpackBackend")
    assert {tree[b["parent"]]["name"] for b in tree if b["name"] in kernels} == {delegate["name"]}
    kernels_ns = sum(report.row(name)["total_ns"] for name in kernels)
    assert 0 < kernels_ns == delegate["total_ns"] - delegate["self_ns"]
    assert report["health"]["incomplete_calls"] == 0


def test_names_follow_the_program_that_takes_anothers_place(server):
    kinds, expected = ["cos", "exp"] * 4, collections.Counter()
    for kind in kinds:
        server.run("export", kind)
    with Tracer(server.pid) as tracer:
        for kind in kinds:
            expected += times(2, [WHOLE, *server.run("load", kind)["names"]])
            server.run("run", kind, 2)
        assert split_kernels(tracer.report())[0] == expected


def test_branches_and_operators_without_symbols(server):
    server.run("load", "branching", 1)
    with Tracer(server.pid, "--preset", "executorch") as tracer:
        server.run("run", "branching", 3, "+")
        server.run("run", "branching", 4, "-")
        report = tracer.report()
    calls = server.run("profile", "branching")["calls"]
    assert report.calls("forward") == calls | {WHOLE: 7}
    assert (calls["aten::sin.out"], calls["aten::cos.out"]) == (3, 4)
    assert any(name.startswith("executorch_prim::") for name in calls)


def test_cycles_are_the_time_stamp_counters(server, tmp_path):
    server.run("load", "mixed")
    counter = compile_workload("cc", "executorch_cycles.c", tmp_path / "counter")
    _, report = trace(server, [], "run", "mixed", 5)
    with Target(counter) as own:
        assert own.hello["low_hz"] - 1e6 < report["target"]["tsc_hz"] < own.hello["high_hz"] + 1e6
    saved = tmp_path / "saved.json"
    saved.write_text(json.dumps(report))
    text = execprof("report", saved, "--unit", "cycles").stdout
    summary = re.search(r"total (\d+) cycles, in operators (\d+), other (\d+), framework tax", text)
    row = re.search(r"^aten::sin.out +10 +(\d+) ", text, re.M)
    times = [report["summary"][key] for key in ("total_ns", "ops_ns", "other_ns")]
    for cycles, ns in zip(
        [*summary.groups(), row[1]], [*times, report.row("aten::sin.out")["total_ns"]], strict=True
    ):
        assert int(cycles) == pytest.approx(ns * report["target"]["tsc_hz"] / 1e9, abs=1)
    assert "Components (cycles)" in text and "(ms)" not in text

    other = elsewhere(saved)
    for command in ("report", "diff"):
        assert "(cycles)" in execprof(command, saved, other, "--unit", "cycles").stdout
    for rate, cause in [(10**6, "different rates"), (None, "has no rate")]:
        other.write_text(
            json.dumps(report | {"target": {**report["target"], "host": "other", "tsc_hz": rate}})
        )
        for command in ("report", "diff"):
            assert_fails(execprof(command, saved, other, "--unit", "cycles"), cause)
        merged = json.loads(execprof("report", saved, other, "--format", "json").stdout)
        assert merged["target"]["tsc_hz"] is None


def test_instructions_stay_in_order(server, tmp_path):
    names = server.run("load", "delegated")["names"]
    _, report = trace(server, ["--instructions"], "run", "delegated", 2)
    expected = [f"{position:04} {name}" for position, name in enumerate(names)]
    assert [(row["name"], row["calls"]) for row in report["components"]] == [
        (name, 2) for name in expected
    ]
    kernels = split_kernels(report)[1]
    delegates = {name[:4] for name in expected if "delegate/" in name}
    assert (
        set(kernels.values()) == {2} and {name.partition(".")[0] for name in kernels} == delegates
    )
    saved = tmp_path / "saved.json"
    saved.write_text(json.dumps(report))
    assert json.loads(execprof("report", saved, "--format", "json").stdout) == report
    merged = json.loads(execprof("report", saved, elsewhere(saved), "--format", "json").stdout)
    assert [row["name"] for row in merged["components"]] == expected
    assert merged["programs"] == report["programs"]
    assert merged["summary"]["tax_uncertainty"] == report["summary"]["tax_uncertainty"]
    text = execprof("report", saved).stdout
    assert all(
        words in text
        for words in ("in operators", "% +/- ", "of probes", "% longer", "delegated.pte")
    )


def test_the_times_lie_within_those_of_its_own_profiler(server):
    """In one run, its readings enclose ours. make bench compares the taxes."""
    server.run("load", "heavy", 1)
    _, report = trace(server, [], "run", "heavy", 5)
    own = server.run("profile", "heavy")
    assert report.calls("forward") == own["calls"] | {WHOLE: 5}
    ops_ns = sum(row["total_ns"] for row in report["components"])
    assert ops_ns < own["ops_ns"] < own["total_ns"] < report.row(WHOLE)["total_ns"]
    assert report["summary"]["framework_tax"] < 1 - ops_ns / report.row(WHOLE)["total_ns"]


def test_an_execution_under_way_is_open_and_its_operators_count(server):
    server.run("load", "heavy")
    server.begin("run", "heavy", 100)
    with Tracer(server.pid) as tracer:
        server.answer()
        report = tracer.report()
    report.assert_exact()
    whole = report.row(WHOLE, pipeline="forward")
    assert {row["pipeline"] for row in report.rows} == {"forward"}
    assert 20 * whole["calls"] <= report.row("aten::cos.out")["calls"] <= 20 * whole["calls"] + 20
    assert report["health"]["incomplete_calls"] == sum(r["open_calls"] for r in report.rows) <= 2


def test_patterns_on_the_same_functions_agree(server):
    names = server.run("load", "mixed")["names"]
    method = "libexecutorch:executorch::runtime::Method::"
    patterns = [f"{method}execute=run", f"{method}execute_instruction=one", "*native::sin_out=sin"]
    _, report = trace(server, [f"--native={each}" for each in patterns], "run", "mixed", 3)
    assert set(report.marked().values()) <= {"tail-call"}
    assert report["health"]["incomplete_calls"] == 0
    assert report.calls("forward") == times(3, [WHOLE, "run", "sin", "sin", *names]) | {
        "one": 3 * len(names)
    }


def dump(server, directory, kind, *arguments):
    server.run("load", kind)
    with Tracer(server.pid, "--dump-tensors", directory, *arguments) as tracer:
        server.run("run", kind, 1, "+")
        server.run("run", kind, 1, "-")
        tracer.report().assert_exact()
    index = json.loads((directory / "index.json").read_text())
    files = {each["file"]: numpy.load(directory / each["file"]) for each in index["tensors"]}
    assert {*files, "index.json"} == set(os.listdir(directory))
    assert (index["method"], index["whole"], index["left_out"]) == ("forward", True, 0)
    assert f"wrote {len(files)} tensors" in tracer.messages
    return index["tensors"], files, numpy.load(server.run("eager", kind))


def assert_equal(ours, theirs):
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    numpy.testing.assert_allclose(ours, theirs, atol=1e-5, rtol=1e-4)


def test_dumped_tensors_are_eager_pytorchs(server, tmp_path):
    index, files, eager = dump(server, tmp_path / "new", "mixed")
    names = server.run("export", "mixed")["names"]
    assert {(each["position"], each["operator"]) for each in index} == {
        *enumerate(names),
        (None, None),
    }

    def made_by(operator):
        return [files[each["file"]] for each in index if each["operator"] == operator]

    for operator, steps in {
        "aten::convolution.out": ["convolution"],
        "aten::relu.out": ["relu"],
        "aten::cumsum.out": ["cumsum"],
        "aten::addmm.out": ["linear"],
        "aten::topk.values": ["values", "indices"],
        "aten::sin.out": ["sin", "sin again"],
        "aten::gt.Scalar_out": ["greater"],
        None: ["bfloat16", "greater", "channels last"],
    }.items():
        for ours, step in zip(made_by(operator), steps, strict=True):
            assert_equal(ours, eager[step])
    topk = names.index("aten::topk.values")
    assert {"0000_aten.convolution.out.npy", f"{topk:04}_aten.topk.values.1.npy"} < set(files)
    assert_equal(files["output.2.npy"], eager["channels last"])
    modes = [stat.S_IMODE((tmp_path / "new" / name).stat().st_mode) for name in (".", *files)]
    assert not any(mode & 0o077 for mode in modes)


def test_a_delegates_outputs_are_dumped_and_not_its_inputs(server, tmp_path):
    index, files, eager = dump(server, tmp_path, "delegated")
    delegated = [files[each["file"]] for each in index if each["operator"] == "XnnpackBackend"]
    assert_equal(delegated[0], eager["relu"])
    assert_equal(delegated[1], eager["linear"])
    assert_equal(files["output.1.npy"], eager["greater"])


def test_truncation_is_marked(server, tmp_path):
    index, files, eager = dump(server, tmp_path, "mixed", "--dump-limit", "5K")
    assert_equal(files["0001_aten.relu.out.truncated.npy"], eager["relu"].flatten()[:1280])
    for each in index:
        is_large = numpy.prod(each["shape"]) > 1280
        assert each["truncated"] == is_large == each["file"].endswith(".truncated.npy")


def test_the_dump_refuses_and_explains(server, tmp_path):
    (tmp_path / "earlier").touch()
    assert_fails(execprof("-p", server.pid, "--dump-tensors", tmp_path), "is not empty")
    result = execprof("-p", server.pid, "-d", 0.01, "--dump-tensors", tmp_path / "idle")
    assert result.returncode == 1 and "no tensor was dumped" in result.stderr
    assert "Summary:" in result.stdout and os.listdir(tmp_path) == ["earlier"]


def test_a_runner_that_ends_at_once(server, runner, tmp_path):
    program = server.run("export", "mixed")
    arguments = ["--dump-tensors", tmp_path / "tensors"]
    report = trace_command(tmp_path, arguments, runner, program["file"], 1, "execute")
    report.assert_exact()
    assert report.calls("forward") == times(1, [WHOLE, *program["names"]])
    assert numpy.load(tmp_path / "tensors/output.2.npy").shape == (1, 4, 34, 34)


def test_a_runner_that_steps(server, runner, tmp_path):
    program = server.run("export", "mixed")
    report = trace_command(tmp_path, [], runner, program["file"], 2, "step")
    steps = 2 * (len(program["names"]) + 1)
    assert report.calls("forward") == times(2, program["names"]) | {"Method::step": steps}


def test_doctor_and_list(server):
    assert "ExecuTorch" in execprof("doctor", "-p", server.pid).stdout
    listed = execprof("-p", server.pid, "--list").stdout
    assert WHOLE in listed and "each operator and delegate" in listed
    assert WHOLE not in execprof("-p", server.pid, "--list", "--preset", "halide").stdout

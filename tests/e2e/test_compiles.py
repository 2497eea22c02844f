"""Compiles as events, against Dynamo's own records; and --tensor-ops on PyTorch."""

import csv
import json
import re

from harness import WORKLOADS, Report, Target, Tracer, elsewhere, execprof, trace, trace_command
from terminal import Terminal

BLEND = "make_blend.<locals>.blend"
RUN = ["--py", "__main__:run_blend"]
NEW_SIZE = "0/0: tensor 'x' size mismatch at index 0. expected 3, actual 4"


def test_compiles_from_the_pid_alone(dynamo, engine, backend):
    dynamo.run("run_layer", backend, 0)
    with Tracer(dynamo.pid) as tracer:
        outside_ns = dynamo.run("run_blend", backend, 3, 3, 4, 5)
        report = tracer.report()
    report.assert_exact()
    report.assert_compiles(dynamo.run("records")[1:])
    assert report["health"]["engine"] == engine
    assert sum(each["total_ns"] for each in report["compiles"]) < outside_ns
    assert report.calls()[f"compile/{BLEND}"] == 2
    kinds = [each["kind"] for each in report["compiles"] if each["function"] == BLEND]
    assert sorted(kinds) == ["first", "recompile"]
    (finding,) = (each["text"] for each in report["findings"] if each["kind"] == "recompile")
    assert "recompile" in finding and "size mismatch" in finding


def test_a_compiler_that_calls_torch_compile_only_in_the_first_call(torch_python):
    with Target(torch_python, WORKLOADS / "compiled.py") as target:
        target.run("import_magi")
        _, report = trace(target, ["--engine", "watch"], "run_magi", "NONE")
        report.assert_compiles(target.run("records"))
    report.assert_exact()
    assert report.calls() == {"compile/run_magi.<locals>.attend": 1}


def test_compiles_are_traced_with_a_preset_file(dynamo, tmp_path):
    (tmp_path / "own.preset").write_text("whole py __main__:run_blend")
    dynamo.run("run_layer", "eager", 0)
    _, report = trace(dynamo, ["--preset", tmp_path / "own.preset"], "run_blend", "eager", 3, 4)
    report.assert_compiles(dynamo.run("records")[1:])
    assert report.calls("own")[f"compile/{BLEND}"] == 2


def test_a_function_that_is_compiled_too_often_fails(dynamo, engine):
    dynamo.run("run_layer", "eager", 0)
    _, report = trace(dynamo, [], "exceed_the_limit")
    first, failed = sorted(report["compiles"], key=lambda each: each["kind"], reverse=True)
    assert [(each["kind"], each["count"]) for each in (first, failed)] == [
        ("first", 1),
        ("failed", 1),
    ]
    assert "limit" in failed["reason"].lower()


def test_every_output(dynamo, tmp_path):
    saved, timeline = tmp_path / "report.json", tmp_path / "timeline.json"
    arguments = [*RUN, "--engine", "watch", "--trace", timeline, "--interval", 0.2]
    with Tracer(dynamo.pid, *arguments) as tracer:
        times = [dynamo.run("run_blend", "eager", size) for size in (3, 3, 4, 4, 5)]
        *intervals, report = (Report(json.loads(line)) for line in tracer.text().splitlines())
    row, compile_ns = report.row("run_blend"), sum(each["total_ns"] for each in report["compiles"])
    stalled, steady = row["stalled"], row["steady"]
    assert {each["stage"] for each in report["compiles"]} == {"run_blend"}
    assert (stalled["calls"], stalled["compile_ns"], steady["calls"]) == (2, compile_ns, 3)
    assert stalled["total_ns"] >= times[0] + times[2] > compile_ns
    assert steady["total_ns"] == row["total_ns"] - stalled["total_ns"] >= sum(times[3:])
    assert row["min_ns"] <= steady["p50_ns"] <= steady["p99_ns"] <= 1.01 * steady["total_ns"]
    assert sum(each["total_ns"] for part in intervals for each in part["compiles"]) <= compile_ns

    ends = [event.get("args") for event in json.loads(timeline.read_text()) if event["ph"] == "E"]
    assert {"kind": "recompile", "reason": NEW_SIZE} in ends

    saved.write_text(json.dumps(report))
    assert json.loads(execprof("report", saved, "--format", "json").stdout) == report
    text = execprof("report", saved).stdout
    assert re.search(
        rf"^{BLEND} +1 +[\d.]+ +recompile +run_blend +{re.escape(NEW_SIZE)}$", text, re.M
    )
    assert re.search(r"^Steady state.*\n.*\nrun_blend +2 +[\d.]+ +[\d.]+ +3 ", text, re.M)
    lines = csv.DictReader(execprof("report", saved, "--format", "csv").stdout.splitlines())
    calls = {(line["table"], line["name"]): line["steady_calls"] for line in lines}
    assert calls["methods", "run_blend"] == "3"
    twice = Report(
        json.loads(execprof("report", saved, elsewhere(saved), "--format", "json").stdout)
    )
    assert [each["count"] for each in twice["compiles"]] == [2] * len(report["compiles"])
    assert twice.row("run_blend")["steady"]["total_ns"] == 2 * steady["total_ns"]


def test_the_view(dynamo, tmp_path):
    with Terminal(tmp_path / "tmux", 150, 40) as terminal:
        terminal.profile(dynamo.pid, " ".join(["--engine watch", *RUN]))
        terminal.expect("^PID")
        dynamo.run("run_blend", "eager", 3, 4)
        terminal.expect(rf"^{BLEND} .* recompile .* size mismatch")
        terminal.expect("^Steady state")


def test_a_command_that_compiles_and_ends(torch_python, tmp_path):
    report = trace_command(tmp_path, [], torch_python, WORKLOADS / "compiled.py", "once")
    row = report.row(f"compile/{BLEND}")
    assert row["calls"] == 2 or (row["calls"] == 1 and row["coverage"] == "late")
    assert NEW_SIZE in [each["reason"] for each in report["compiles"]]


def test_tensor_ops(dynamo):
    _, report = trace(dynamo, ["--tensor-ops", "--preset", "none"], "convert", 7)
    report.assert_exact()
    assert report.calls() == {"tensor/to": 7, "tensor/from_dlpack": 7}
    assert not report["notes"]

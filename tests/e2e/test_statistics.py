"""What a report holds besides its rows, against the workload's own counts and clocks."""

import csv
import datetime
import io
import json
import subprocess
import time

import pytest

from harness import (
    COMMAND,
    EXACTLY,
    HOSTILE,
    HOSTILE_SHOWN,
    PRESET,
    WORKLOADS,
    Child,
    Report,
    Target,
    Tracer,
    call_named,
    execprof,
    read_line,
    trace,
    trace_command,
    wait_until,
)
from stand_in import NATIVE, NATIVE_ROWS, assert_bounds_hold, script, stage

SERVICE = WORKLOADS / "service.py"


def calls_of(requests):
    stages = {"E2E execute": 1, "encode_prompt": 1, "component/text_encoder": 1}
    stages |= {"component/unet": 3, "scheduler.step": 3}
    return {name: requests * calls for name, calls in stages.items()}


def paths_of(report):
    """The tree's branches, by the names that lead to each."""
    paths = []
    for branch in report["tree"]:
        above = () if branch["parent"] is None else paths[branch["parent"]]
        paths.append((*above, branch["name"]))
    return dict(zip(paths, report["tree"], strict=True))


def test_the_histogram_holds_every_call(service):
    clocks, report = trace(service, EXACTLY, "generate", 10, 5)
    row = report.row("component/unet")
    buckets = row["histogram"]["buckets"]
    assert (
        sum(calls for _, _, calls in buckets) == row["calls"] == clocks["component/unet"]["calls"]
    )
    assert row["histogram"]["sum_ns"] == row["total_ns"]
    assert sum(low * calls for low, _, calls in buckets) <= clocks["component/unet"]["outside"]
    assert sum(high * calls for _, high, calls in buckets) >= clocks["component/unet"]["inside"]
    assert all(low <= high <= low * 65 / 64 for low, high, _ in buckets)


def test_the_tree(service):
    clocks, report = trace(service, EXACTLY, "generate", 4, 10, 10)
    tree = paths_of(report)
    request, encode = ("E2E execute",), ("E2E execute", "encode_prompt")
    expected = {request: 4, encode: 4, (*encode, "component/text_encoder"): 4}
    expected |= {(*request, "component/unet"): 12, (*request, "scheduler.step"): 12}
    assert {path: tree[path]["calls"] for path in expected} == expected
    truth = clocks["component/unet"]
    assert truth["inside"] <= tree[*request, "component/unet"]["total_ns"] <= truth["outside"]
    for path, branch in tree.items():
        below = sum(other["total_ns"] for name, other in tree.items() if name[:-1] == path)
        assert branch["self_ns"] + below == branch["total_ns"], path


def test_the_tree_tells_callers_apart_and_folds_recursion(any_target):
    patterns = ["--py", "__main__:*waits", "--py", "__main__:recurse"]
    with Tracer(any_target.pid, *patterns) as tracer:
        for request in ("waits", "calls_waits", "calls_waits"):
            any_target.run(request)
            any_target.run("go")
        any_target.run("call_recursive", 100)
        report = tracer.report()
    calls = {path: branch["calls"] for path, branch in paths_of(report).items()}
    recursion = report.row("recurse")
    assert calls == {
        ("waits",): 1,
        ("calls_waits",): 2,
        ("calls_waits", "waits"): 2,
        ("recurse",): recursion["calls"],
    }
    assert paths_of(report)["recurse",]["total_ns"] == recursion["total_ns"]


def test_the_slowest_request_says_why(service):
    with Tracer(service.pid, *EXACTLY) as tracer:
        service.run("generate", 8)
        slow = service.run("generate", 1, 2, 1000)
        service.run("generate", 8)
        report = tracer.report()
    assert (len(report["slowest"]), report["summary"]["requests"]) == (10, 17)
    totals = [request["total_ns"] for request in report["slowest"]]
    assert totals == sorted(totals, reverse=True)
    request = report["slowest"][0]
    ((inside, outside),) = slow["requests"]
    assert inside <= request["total_ns"] <= outside and request["tid"] == service.pid
    assert request["usual_ns"] == (report.row("E2E execute")["total_ns"] - totals[0]) // 16
    culprit, truth = request["stages"][0], slow["component/text_encoder"]
    assert (culprit["name"], culprit["calls"]) == ("component/text_encoder", 1)
    assert truth["inside"] <= culprit["self_ns"] <= truth["outside"]
    assert (
        culprit["usual_ns"] == (report.row(culprit["name"])["self_ns"] - culprit["self_ns"]) // 16
    )
    for request in report["slowest"]:
        assert sum(part["self_ns"] for part in request["stages"]) == request["total_ns"]


def test_a_wait_for_the_gpu_stays_with_its_stage_in_a_slow_call(stand_in):
    with stand_in.native() as target:
        _, report = trace(target, NATIVE, stage(0, stage(1, "launch_even 0 10 2000", "sync")))
    (request,) = report["slowest"]
    waits = {part["name"]: part["cuda_wait_ns"] for part in request["stages"]}
    assert waits == {"stage_01": report.row("stage_01")["cuda_wait_ns"], "stage_00": 0}
    assert report["threads"][0]["cuda_wait_ns"] == request["cuda_wait_ns"] > 0


def test_the_first_call_and_the_source(python):
    with Target(python, SERVICE) as service, Tracer(service.pid, *EXACTLY) as tracer:
        first = service.run("generate", 1, 2, 50)["component/text_encoder"]
        service.run("generate", 3)
        report = tracer.report()
    assert first["inside"] <= report.row("component/text_encoder")["first_ns"] <= first["outside"]
    lines = SERVICE.read_text().splitlines()
    for name, text in [
        ("component/unet", "# the components' line"),
        ("E2E execute", "# the pipeline's line"),
        ("scheduler.step", "def step(self):"),
    ]:
        row = report.row(name)
        assert row["file"] == str(SERVICE) and lines[row["line"] - 1].endswith(text), row


def test_threads_and_a_call_that_hangs(service):
    with Tracer(service.pid, *EXACTLY) as tracer:
        worker = service.run("generate_in_thread", 5)
        service.run("hang")
        time.sleep(1.5)
        report = tracer.report()
    threads = {thread["tid"]: thread for thread in report["threads"]}
    assert threads.keys() == {service.pid, worker}
    assert (threads[worker]["name"], threads[worker]["running"]) == ("worker", [])
    assert threads[worker]["total_ns"] == report.row("E2E execute")["total_ns"]
    running = threads[service.pid]["running"]
    assert [call["name"] for call in running] == [
        *("E2E execute", "encode_prompt", "component/text_encoder")
    ]
    assert running[-1]["overdue"] and running[-1]["age_ns"] >= 1.5e9


@pytest.mark.usefixtures("priority")
def test_skip_leaves_out_the_warm_up(service, engine):
    with Tracer(service.pid, *PRESET, "--skip", 2) as tracer:
        service.run("generate", 2, 100)
        before = time.monotonic_ns()
        clocks = service.run("generate", 5, 10)
        report = tracer.report()
    report.assert_truthful({"Painter": calls_of(5)})
    assert engine == "watch" or not report.marked()
    assert (report["summary"]["skipped"], report["summary"]["requests"]) == (2, 5)
    inside, outside = map(sum, zip(*clocks["requests"], strict=True))
    assert inside <= report["summary"]["total_ns"] <= outside
    assert outside <= report["duration_ns"] < time.monotonic_ns() - before + 300e6
    assert len(report["slowest"]) == 5 and paths_of(report)["E2E execute",]["calls"] == 5


def test_skip_of_more_calls_than_come(service):
    _, report = trace(service, [*EXACTLY, "--skip", 4], "generate", 3)
    assert report.calls("Painter") == {} and report["summary"]["total_ns"] == 0
    assert "3 of the 4 calls" in report["notes"][0]


def test_skip_counts_outermost_calls_until_there_is_a_pipeline(any_python, tmp_path):
    patterns = ["--py", "serving:say", "--skip", 1]
    report = trace_command(tmp_path, patterns, any_python, SERVICE, input="generate 0\n" * 3)
    assert report.calls() == {"say": 3}, "all but the greeting"
    patterns += EXACTLY
    report = trace_command(
        tmp_path, patterns, any_python, SERVICE, input="generate 0\ngenerate 3\n"
    )
    assert (report.calls(), report.stages("Painter")) == ({"say": 1}, calls_of(2))


def test_skip_under_cuda(stand_in):
    with stand_in.native() as target, Tracer(target.pid, *NATIVE, "--skip", 2) as tracer:
        target.run(script("sync", *[stage(0, "launch_even 0 10 5000")] * 2))
        books = target.run(script(*[stage(1, "launch_even 0 10 1000"), "sync"] * 3))
        report = tracer.report()
    assert_bounds_hold(report, {**books, "stages": books["stages"][1:]}, NATIVE_ROWS[1:])
    assert (report.row("stage_00")["calls"], report.row("stage_01")["launches"]) == (0, 30)
    assert report.row("stage_00")["settled"]["high_ns"] == 0


def await_intervals(tracer, count):
    so_far = tracer.printed().count("\n")
    wait_until(lambda: tracer.printed().count("\n") >= so_far + count)


def test_intervals_add_up_to_the_whole(service):
    with Tracer(service.pid, *EXACTLY, "--interval", 0.05) as tracer:
        service.run("generate", 10, 8)
        service.run("hang")
        await_intervals(tracer, 3)
        service.run("go")
        *intervals, whole = (Report(json.loads(line)) for line in tracer.text().splitlines())
    assert all(report["interval"] for report in intervals) and not whole["interval"]
    assert whole.stages("Painter") == calls_of(11)
    for name in calls_of(1):
        rows = [row for report in intervals for row in report.rows if row["name"] == name]
        for key in ("calls", "total_ns"):
            assert sum(row[key] for row in rows) == whole.row(name)[key], (name, key)
        for row in filter(lambda row: row["calls"], rows):
            assert sum(calls for *_, calls in row["histogram"]["buckets"]) == row["calls"]
            assert 0.99 * row["min_ns"] <= row["total_ns"] / row["calls"] <= 1.01 * row["max_ns"]
    assert sum(report["duration_ns"] for report in intervals) == whole["duration_ns"]
    waiting = [report for report in intervals if report.row("E2E execute")["earlier_ns"]]
    for report in (r for r in waiting if not r.calls("Painter")):
        row = report.row("E2E execute")
        assert row["open_ns"] - row["earlier_ns"] == report["duration_ns"]
    assert waiting


def test_the_settled_time_of_an_interval_has_true_bounds(stand_in):
    with stand_in.native() as target, Tracer(target.pid, *NATIVE, "--interval", 0.05) as tracer:
        target.run("sync")
        for _ in range(4):
            target.run(script(stage(0, "launch_even 0 10 2000"), "sync"))
            await_intervals(tracer, 2)
        *intervals, whole = (Report(json.loads(line)) for line in tracer.text().splitlines())
    rows = [row for report in intervals if (row := report.row("stage_00"))["calls"]]
    assert [row["launches"] for row in rows] == [10] * 4
    for settled in (row["settled"] for row in rows):
        assert settled["high_ns"] is None or settled["high_ns"] >= 20e6
        assert settled["low_ns"] <= whole.row("stage_00")["settled"]["high_ns"] - 60e6


def test_intervals_as_text_and_to_a_reader_that_leaves(any_target):
    arguments = ["-p", any_target.pid, "--py", "__main__:nothing", "--interval", 0.1]
    text = execprof(*arguments, "-d", 0.3, "--note", "nightly").stdout
    assert 1 <= text.count("\nInterval of ") <= 3 and text.count("\nTraced for ") == 1
    assert text.count("\nSummary: ") == text.count("\nLabel: nightly\n") == text.count("Process ")
    with Child([COMMAND, *arguments], stdout=subprocess.PIPE) as tracer:
        assert read_line(tracer.process.stdout).startswith("Process ")
        tracer.process.stdout.close()
        assert tracer.process.wait(30) == 0


def test_a_full_disk_ends_the_intervals_and_loses_nothing(any_target):
    result = execprof(
        "-p", any_target.pid, "--py", "__main__:nothing", "--interval", 0.05, "-o", "/dev/full"
    )
    assert result.returncode == 1 and "No space left" in result.stderr
    assert "\nTraced for " in result.stdout and "\nnothing " in result.stdout


def as_cell(value):
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value)


def test_csv_has_the_numbers_of_json(service, tmp_path):
    note, path = 'see "https://example.org/?a=1,2"', tmp_path / "report.json"
    with Tracer(service.pid, *EXACTLY, "--note", note) as tracer:
        service.run("generate", 3)
        path.write_text(tracer.text())
    report = Report(json.loads(path.read_text()))
    lines = list(csv.DictReader(io.StringIO(execprof("report", path, "--format", "csv").stdout)))
    assert {line["note"] for line in lines} == {note} == {report["summary"]["note"]}
    assert all(None not in line and None not in line.values() for line in lines)
    for table in ("components", "methods"):
        for line, row in zip((x for x in lines if x["table"] == table), report[table], strict=True):
            nested = ("settled", "histogram", "by_process", "stalled", "steady")
            plain = {key: value for key, value in row.items() if key not in nested}
            assert {key: line[key] for key in plain} == {
                key: as_cell(value) for key, value in plain.items()
            }
    summary = {line["name"]: line["total_ns"] for line in lines if line["table"] == "summary"}
    assert summary == {n: str(report["summary"][f"{n}_ns"]) for n in ("total", "ops", "other")}
    assert float(lines[0]["framework_tax"]) == report["summary"]["framework_tax"]
    age = datetime.datetime.now(datetime.UTC) - datetime.datetime.fromisoformat(lines[0]["started"])
    assert report["duration_ns"] / 1e9 <= age.total_seconds() < 600


@pytest.mark.parametrize(
    ("name", "shown"), [(HOSTILE, HOSTILE_SHOWN), (" @x", " @x"), ("-1", "-1")]
)
def test_a_name_is_no_formula_in_csv(any_target, name, shown):
    arguments = ["--py", "made:*", "--interval", 0.05, "--note", "+cmd"]
    with Tracer(any_target.pid, *arguments, report_format="csv") as tracer:
        any_target.run(*call_named(name))
        lines = list(csv.DictReader(io.StringIO(tracer.text()), strict=True))
    (row,) = (line for line in lines if (line["table"], line["interval"]) == ("methods", "false"))
    assert (row["name"], row["calls"], row["note"]) == (f"'{shown}", "1", "'+cmd")
    assert "table" not in {line["table"] for line in lines}, "one header"

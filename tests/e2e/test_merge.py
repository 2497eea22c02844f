"""report A B ...: saved reports add up, and no call counts twice."""

import csv
import io
import itertools
import json
import re
import statistics

import pytest

from harness import EXACTLY, Report, Tracer, wait_until
from saved_reports import OLD, as_json, changes, edited, elsewhere, printed


def merged_into(path, *parts):
    printed("report", *parts, "--format", "json", "-o", path)
    return path


def test_merging_adds_up_and_finds_the_straggler(saved, tmp_path):
    paths = [saved[name] for name in ("usual", "slow", "again")]
    parts = [Report(json.loads(path.read_text())) for path in paths]
    merged = as_json("report", *paths)
    rows, row = [part.row("component/unet") for part in parts], merged.row("component/unet")
    for key in ("calls", "total_ns", "self_ns"):
        assert row[key] == sum(part[key] for part in rows)
    assert row["min_ns"] == min(part["min_ns"] for part in rows)
    middles = [(a + b) / 2 for r in rows for a, b, n in r["histogram"]["buckets"] for _ in range(n)]
    assert row["p50_ns"] == pytest.approx(statistics.median_low(middles), rel=0.01)
    assert [part["total_ns"] for part in row["by_process"]] == [part["total_ns"] for part in rows]
    assert merged["summary"]["total_ns"] == sum(part["summary"]["total_ns"] for part in parts)
    assert [process["file"] for process in merged["processes"]] == list(map(str, paths))
    straggler = merged["summary"]["straggler"]
    assert (straggler["process"], straggler["name"]) == (1, "component/unet")
    assert straggler["avg_ns"] == rows[1]["total_ns"] // rows[1]["calls"]
    slowest = merged["slowest"][0]
    assert slowest["total_ns"] == max(part.row("E2E execute")["max_ns"] for part in parts)
    assert slowest | {"process": 0} == parts[slowest["process"]]["slowest"][0]
    assert merged["tree"][0]["calls"] == 24
    assert f"\nStraggler: {paths[1]}, where component/unet takes" in printed("report", *paths)
    assert "\nStraggler: none stands out" in printed(
        "report", paths[0], elsewhere(paths[0], tmp_path)
    )


def with_callee(report):
    report["methods"].append(report["components"][0] | {"name": "callback", "callee": True})


def test_merging_in_steps_gives_the_same(saved, saved_cuda, tmp_path):
    """Only the first lists a callee and a module. Not all of the others can have run them."""
    first = edited(edited(saved["usual"], tmp_path, with_callee), tmp_path, with_layer)
    others = saved_cuda, saved["slow"], OLD["halide"]
    stepwise, at_once = (
        as_json("report", first, merged_into(tmp_path / "others.json", *others)),
        as_json("report", first, *others),
    )
    for report in (stepwise, at_once):
        report["notes"].sort()
        for table in ("components", "methods", "cuda"):
            report[table].sort(key=lambda row: (row["name"], row["pipeline"] or ""))
    assert stepwise == at_once
    assert [part["calls"] for part in at_once.row("callback")["by_process"]] == [24, 0, None, 0]
    assert [part["calls"] for part in at_once["modules"][0]["by_process"]] == [24, 0, 0, None]


def test_merging_under_cuda_keeps_bounds_sites_and_groups(saved_cuda, tmp_path):
    one = Report.load(saved_cuda)
    two = as_json("report", saved_cuda, elsewhere(saved_cuda, tmp_path))
    assert [row["name"] for row in two.rows] == [row["name"] for row in one.rows]
    for single, double in zip(one["components"], two["components"], strict=True):
        doubled = {k: 2 * v if type(v) is int else v for k, v in single["settled"].items()}
        assert double["settled"] == doubled
    assert two["sync_sites"][0]["wait_ns"] == 2 * one["sync_sites"][0]["wait_ns"]
    assert [group["count"] for group in two["groups"]] == [2 * g["count"] for g in one["groups"]]
    assert [kernel["launches"] for kernel in two["kernels"]] == [
        2 * kernel["launches"] for kernel in one["kernels"]
    ]
    assert one["groups"] and one["kernels"]
    assert two["summary"]["framework_tax"] == one["summary"]["framework_tax"] is not None


@pytest.mark.parametrize("name", ["compiles", "halide"])
def test_merging_adds_up_what_the_runtimes_bring(tmp_path, name):
    one = Report.load(OLD[name])
    two = as_json("report", OLD[name], elsewhere(OLD[name], tmp_path))
    sums = {"compiles": "count", "heaps": "bytes", "halide_profile": "runs", "components": "calls"}
    assert any(one[table] for table in sums)
    for table, member in sums.items():
        assert [each[member] for each in two[table]] == [2 * each[member] for each in one[table]]


def test_the_worst_mark_wins_in_any_order(saved, tmp_path):
    marks = ["exact", "tail-call", "unpaired", "late", "of-a-later-version", "lossy"]
    paths = {
        mark: elsewhere(
            saved["usual"], tmp_path, lambda r, m=mark: r["components"][0].update(coverage=m)
        )
        for mark in marks
    }
    for pair in itertools.permutations(marks, 2):
        worst, files = max(pair, key=marks.index), [paths[mark] for mark in pair]
        merged = as_json("report", *files)
        assert merged.marked() == {"component/unet": worst}
        assert merged["summary"]["coverage"] == worst
        assert changes(*files)["component/unet"]["coverage"] == worst


@pytest.mark.parametrize(
    ("name", "mark"),
    [("E2E execute", "late"), ("component/unet", "late"), ("scheduler.step", "exact")],
)
def test_the_tax_and_shares_are_marked_with_the_rows_they_rest_on(saved, tmp_path, name, mark):
    path = edited(saved["usual"], tmp_path, lambda r: Report(r).row(name).update(coverage="late"))
    assert as_json("report", path)["summary"]["coverage"] == mark
    text, marked = printed("report", path), mark != "exact"
    assert bool(re.search(r"framework tax [\d.]+% \[late\]$", text, re.M)) == marked
    assert bool(re.search(r"^E2E execute .* ~100.0% ", text, re.M)) == marked
    lines = list(csv.DictReader(io.StringIO(printed("report", path, "--format", "csv"))))
    assert {line["summary_coverage"] for line in lines} == {mark}
    assert {line["coverage"] for line in lines if line["table"] == "summary"} == {mark}


def requests_in(*paths):
    report = as_json("report", *paths)
    assert report["summary"]["requests"] == report.row("E2E execute")["calls"]
    return report["summary"]["requests"]


def test_the_same_calls_are_never_counted_twice(saved, tmp_path):
    a, b, c = saved.values()
    both = merged_into(tmp_path / "both.json", a, b)
    copy_of_a = edited(a, tmp_path, lambda report: None)
    assert requests_in(a, a) == requests_in(a, copy_of_a) == 8
    for paths in itertools.permutations([a, b, both]):
        assert requests_in(*paths) == 16
    assert requests_in(a, both, c, c) == 24
    report = as_json("report", a, both)
    assert report["notes"] == [f"{a} is left out, since {both} has the same calls"]
    assert not report.marked()
    assert requests_in(OLD["merged"], OLD["merged"]) == 4


def test_an_old_merged_report_is_told_from_its_part(tmp_path):
    def forget(report):
        for process in report["processes"]:
            del process["started"], process["host_id"]

    both = edited(merged_into(tmp_path / "both", OLD["merged"], OLD["pipeline"]), tmp_path, forget)
    assert requests_in(both, OLD["pipeline"]) == 8


def test_merged_reports_that_share_a_part_say_what_is_missing(saved, tmp_path):
    a, b, c = saved.values()
    first, second = merged_into(tmp_path / "ab", a, b), merged_into(tmp_path / "bc", b, c)
    report = as_json("report", first, second)
    assert (report["summary"]["requests"], report["summary"]["coverage"]) == (16, "partial")
    assert "its other calls are missing" in report["notes"][0]
    whole = as_json("report", first, second, a, c)
    assert (whole["summary"]["requests"], whole["summary"]["coverage"]) == (24, "exact")


def test_intervals_add_up_but_not_to_their_run(service, tmp_path):
    with Tracer(service.pid, *EXACTLY, "--interval", 0.1) as tracer:
        for count in (1, 2, 3):
            service.run("generate", 4)
            wait_until(lambda count=count: tracer.printed().count("\n") >= count)
        lines = tracer.text().splitlines()
    *intervals, whole = paths = [tmp_path / f"{index}.json" for index in range(len(lines))]
    for path, line in zip(paths, lines, strict=True):
        path.write_text(line)
    assert len(as_json("report", *intervals)["processes"]) == len(intervals) > 2
    assert requests_in(*intervals) == requests_in(*paths) == 12
    assert len(as_json("report", *paths)["processes"]) == 1
    assert requests_in(merged_into(tmp_path / "all", *intervals), whole) == 12


def test_containers_may_share_a_host_name_and_a_pid(saved, tmp_path):
    other = edited(saved["usual"], tmp_path, lambda r: r["target"].update(host_id="0" * 16))
    assert requests_in(saved["usual"], other) == 16


def with_layer(report):
    report["modules"] = [report["components"][0] | {"name": "unet.mid_block"}]
    function = {"name": "f", "module": "app", "file": None, "line": None, "samples": 50}
    report["functions"] = [function | {"total_ns": 500_000_000, "self_ns": 500_000_000}]
    report["summary"] |= {"samples": 50, "sampled_ns": 500_000_000}


def test_what_one_report_lacks_is_null_in_the_sum(saved, tmp_path):
    new = edited(saved["usual"], tmp_path, with_layer)
    for paths in itertools.permutations([new, OLD["pipeline"]]):
        path = merged_into(tmp_path / "sum.json", *paths)
        merged = Report.load(path)
        assert merged.row("component/unet")["suspended_ns"] is None
        assert merged["summary"]["samples"] is merged["summary"]["sampled_ns"] is None
        (layer,) = merged["modules"]
        assert layer["coverage"] == "partial"
        assert [part["calls"] for part in layer["by_process"]] == [
            24 if p == new else None for p in paths
        ]
        assert re.search(r"^f +500.000 +100.0% ", printed("report", path), re.M)
    assert as_json("report", OLD["pipeline"], OLD["merged"])["modules"] is None
    assert changes(OLD["pipeline"], new)["unet.mid_block"]["verdict"] == "not listed in A"


def test_a_row_under_the_threshold_is_not_one_without_calls(saved, tmp_path):
    a, b = saved["again"], edited(saved["usual"], tmp_path, with_callee)
    change = changes(a, b)["callback"]
    assert (change["a_calls"], change["b_calls"]) == (None, 24)
    assert re.search(r"^callback +- +24 .* not listed in A$", printed("diff", a, b), re.M)
    assert changes(b, a)["callback"]["verdict"] == "not listed in B"
    row = as_json("report", a, b).row("callback")
    assert ([part["calls"] for part in row["by_process"]], row["coverage"]) == (
        [None, 24],
        "partial",
    )

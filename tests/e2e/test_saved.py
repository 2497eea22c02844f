"""report and diff: saved reports, printed again, merged and compared."""

import contextlib
import copy
import csv
import io
import itertools
import json
import os
import random
import re
import statistics
import subprocess
import sys
from pathlib import Path

import pytest

from harness import (
    COMMAND,
    EXACTLY,
    WORKLOADS,
    Report,
    Target,
    Tracer,
    assert_fails,
    execprof,
    wait_until,
)
from stand_in import PYTHON, UNET, generation, script, stage

RELEASED = sorted(Path(__file__).with_name("saved").glob("*.json"))
OLD = {path.stem: path for path in RELEASED}


def save(path, target, arguments, *request):
    with Tracer(target.pid, *arguments) as tracer:
        target.run(*request)
        path.write_text(tracer.text())
    return path


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """Reports of the service: two usual ones, and one with a slow unet."""
    directory = tmp_path_factory.mktemp("saved")
    with Target(os.path.realpath(sys.executable), WORKLOADS / "service.py") as service:
        return {
            name: save(
                directory / f"{name}.json",
                service,
                [*EXACTLY, "--note", f"{name} größe 🙂"],
                *("generate", 8, unet_ms),
            )
            for name, unet_ms in (("usual", 5), ("again", 5), ("slow", 40))
        }


@pytest.fixture(scope="module")
def saved_cuda(tmp_path_factory, stand_in):
    with stand_in.python(os.path.realpath(sys.executable)) as target:
        request = script("sync", generation(2, 100, 100), stage(UNET, "launch 0 5 5"))
        return save(tmp_path_factory.mktemp("saved") / "cuda.json", target, PYTHON, request)


def printed(*arguments, **options):
    result = execprof(*arguments, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def as_json(*arguments):
    return Report(json.loads(printed(*arguments, "--format", "json")))


def edited(path, tmp_path, edit):
    report = json.loads(path.read_text())
    edit(report)
    changed = tmp_path / f"edited-{len(list(tmp_path.iterdir()))}.json"
    changed.write_text(json.dumps(report))
    return changed


def elsewhere(path, tmp_path, edit=lambda report: None):
    """The same numbers, as if from another host."""

    def move(report):
        for process in (report["target"], *report["processes"]):
            process["host"] = f"host{len(list(tmp_path.iterdir()))}"
        edit(report)

    return edited(path, tmp_path, move)


def merged_into(path, *parts):
    printed("report", *parts, "--format", "json", "-o", path)
    return path


# --- report FILE ---


def test_json_comes_back_byte_for_byte(saved, saved_cuda):
    for path in (saved["usual"], saved_cuda):
        assert printed("report", path, "--format", "json") == path.read_text()


def test_a_report_prints_without_privileges(saved):
    whole = saved["usual"].read_text()
    nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--inh-caps=-all"]
    with open(COMMAND, "rb") as program:  # it may lie where that user cannot look
        argv = [*nobody, f"/proc/self/fd/{program.fileno()}", "report", "-"]
        text = subprocess.check_output(argv, input=whole, text=True, pass_fds=[program.fileno()])
    unet = Report(json.loads(whole)).row("component/unet")
    times = [unet["total_ns"], unet["total_ns"] / 24]
    assert re.search(
        r"^component/unet +24 +{:.3f} +{:.3f} ".format(*(t / 1e6 for t in times)), text, re.M
    )
    assert re.search(r"^Slowest calls.*^Summary: total .* framework tax", text, re.M | re.S)


def holds(whole, part):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == (pytest.approx(part, abs=1e-9) if isinstance(part, float) else part)


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.stem)
def test_a_report_of_the_last_release_opens_whole(path, saved):
    original, again = Report.load(path), as_json("report", path)
    if path.stem == "cuda":  # the only one whose command has arguments
        original["target"]["command"] = "/usr/bin/python3.11 /srv/app/gpu_pipeline.py ..."
    assert holds(again, original)
    assert (again["modules"], again["functions"], again["summary"]["samples"]) == (None,) * 3
    name = original.rows[0]["name"]
    assert name in printed("report", path)
    assert name in printed("diff", path, saved["usual"])
    assert name in printed("report", path, saved["usual"])


def test_the_command_line_in_an_old_report_is_not_shown(tmp_path):
    def add_secret(report):
        for process in (report["target"], *report["processes"]):
            process["command"] = "python serve.py --hf-token hunter2"

    path = edited(OLD["merged"], tmp_path, add_secret)
    for arguments in (["report", path], ["report", path, OLD["cuda"]], ["diff", path, path]):
        for form in ("text", "json", "csv"):
            assert "hunter2" not in printed(*arguments, "--format", form)
    assert as_json("report", path)["target"]["command"] == "python serve.py --hf-token ..."


def reals(value):
    if isinstance(value, dict):
        return {key: reals(member) for key, member in value.items()}
    if isinstance(value, list):
        return [reals(item) for item in value]
    return float(value) if type(value) is int else value


RESAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16, big end first": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "tabs, sorted": lambda text: json.dumps(json.loads(text), indent="\t", sort_keys=True).encode(),
    "one line, reals": lambda text: json.dumps(reals(json.loads(text))).encode(),
    "later members": lambda text: text.replace('"calls":', '"new": [{}], "calls":').encode(),
}


@pytest.mark.parametrize("way", RESAVED)
def test_a_report_that_was_saved_again_reads_the_same(saved, tmp_path, way):
    path = tmp_path / "again.json"
    path.write_bytes(RESAVED[way](saved["usual"].read_text()))
    assert printed("report", path, "--format", "json") == saved["usual"].read_text()


@pytest.mark.parametrize(
    ("spoil", "phrase"),
    [
        (lambda text: "", "is empty"),
        (lambda text: text[: len(text) // 2], "is truncated"),
        (lambda text: "Process 1: python\n", "not a JSON report; save a report with --format json"),
        (lambda text: '[{"ph": "M"}]', "timeline"),
        (lambda text: '{"name": "x"}', "not a report of execprof-bpf"),
        (lambda text: '{"schema": "http://json-schema.org"}', "not a report of execprof-bpf"),
        (lambda text: '{"schema": 2}', "has schema 2, and this version reads up to 1; use a newer"),
        (lambda text: text.rstrip("}\n") + ",\n}\n", "is damaged in line"),
        (lambda text: text + text, "several reports"),
        (lambda text: text.replace('"calls": 8,', '"calls" 8,'), "is damaged in line"),
        (lambda text: text.replace('"calls": 8,', '"calls": -8,', 1), "at methods[0].calls"),
        (lambda text: text.replace('"calls": 8,', '"calls": 9,', 1), "as many calls as the row"),
        (lambda text: text.replace('"parent": null', '"parent": 0'), "an earlier branch"),
        (lambda text: text.replace('"process": 0', '"process": 1'), "an index of processes"),
        (lambda text: text.replace('"engine"', '"motor"'), "at health.engine: expected a string"),
        (lambda text: '{"a":' * 100_000, "is "),
    ],
)
def test_a_bad_file_is_named_with_its_fault(saved, tmp_path, spoil, phrase):
    path = tmp_path / "bad.json"
    path.write_text(spoil(saved["usual"].read_text()))
    assert_fails(execprof("report", saved["usual"], path), f"{path} ", phrase)


def test_a_file_that_is_cut_anywhere_is_truncated(saved, tmp_path):
    whole, path = saved["usual"].read_bytes().rstrip(), tmp_path / "cut.json"
    places = [whole.index(word.encode()) + 1 for word in ("null", "ö", "false", "}", "]]")]
    for size in [*places, len(whole) - 1, *random.Random(1).sample(range(1, len(whole)), 40)]:
        path.write_bytes(whole[:size])
        assert_fails(execprof("report", path), "is truncated")


def test_files_that_cannot_be_reports(tmp_path):
    with open(tmp_path / "huge.json", "wb") as huge:
        huge.truncate(1 << 40)
    assert_fails(execprof("report", huge.name), "larger than 256 MiB")
    assert_fails(execprof("report", "/dev/zero"), "larger than 256 MiB")
    assert_fails(execprof("diff", tmp_path, tmp_path), "Is a directory")
    assert_fails(execprof("report", tmp_path / "none"), "No such file")


def capped(*arguments, mebibytes, cpu_seconds):
    return execprof(
        *arguments, prefix=["prlimit", f"--as={mebibytes << 20}", f"--cpu={cpu_seconds}"]
    )


def can_be_capped(test):
    """ASan maps terabytes, so its build has no such test."""
    return None if "sanitized" in COMMAND else test


@can_be_capped
@pytest.mark.parametrize("item", ["{}", "[]", "0", '{"a":{"a":{}}}', '{"buckets":[{}]}'])
def test_a_file_of_too_many_values_is_refused_before_it_is_parsed(tmp_path, item):
    path = tmp_path / "many.json"
    path.write_text(
        '{"schema": 1, "methods": [' + f"{item}," * (30_000_000 // (len(item) + 1)) + "0]}"
    )
    result = capped("report", path, mebibytes=200, cpu_seconds=10)
    assert_fails(result, "past the limit of 3000000 JSON values")


@can_be_capped
def test_the_dearest_file_within_the_limit_fits_the_stated_memory(tmp_path):
    path, nest = tmp_path / "deep.json", '{"a":' * 999 + "0" + "}" * 999
    path.write_text('{"a": [' + ",".join([nest] * 2999) + "]}")
    assert_fails(capped("report", path, mebibytes=1536, cpu_seconds=60), "not a report")
    assert_fails(capped("report", path, mebibytes=200, cpu_seconds=60), "memory")


@can_be_capped
def test_the_largest_real_report_opens(saved, tmp_path):
    """As many modules as can have rows, after hours: their calls fill 200 buckets each."""
    report, path = Report.load(saved["usual"]), tmp_path / "large.json"
    lows = [(64 + step % 64) << (10 + step // 64) for step in range(200)]
    histogram = {"sum_ns": 50 * sum(lows), "buckets": [[low, low, 50] for low in lows]}
    row = json.dumps(
        report["components"][0] | {"name": "@", "calls": 10_000, "histogram": histogram}
    )
    rows = ",".join(row.replace("@", f"unet.blocks.{index}") for index in range(20_000))
    path.write_text(json.dumps(report | {"modules": "@"}).replace('"@"', f"[{rows}]"))
    result = capped("report", path, "--format", "csv", mebibytes=768, cpu_seconds=60)
    assert (result.returncode, result.stdout.count("\nmodules,")) == (0, 20_000)


def leaves(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from leaves(value[key], (*path, key))


def test_no_value_in_a_report_does_harm(saved_cuda, tmp_path):
    merged = as_json("report", saved_cuda, elsewhere(saved_cuda, tmp_path))
    rng, path = random.Random(2), tmp_path / "odd.json"
    places = [place for place in leaves(merged) if place]
    for _ in range(60):
        report = copy.deepcopy(dict(merged))
        for *above, last in rng.sample(places, 12):
            holder = report
            with contextlib.suppress(LookupError, TypeError):
                for key in above:
                    holder = holder[key]
                odd = {int: [0, 1, 2**63 - 1], str: ["", "\x1b[2J\n", "x" * 5000], list: [[]]}
                holder[last] = rng.choice(odd.get(type(holder[last]), [holder[last]]))
        path.write_text(json.dumps(report))
        command = rng.choice(
            [
                ("report", path),
                ("report", path, OLD["cuda"]),
                ("report", path, path),
                ("diff", saved_cuda, path),
            ]
        )
        result = execprof(*command, "--format", rng.choice(["text", "json", "csv"]))
        refused = result.returncode == 1 and result.stderr.startswith(f"execprof-bpf: {path} ")
        assert (result.returncode, result.stderr) == (0, "") or refused
        assert "\x1b" not in result.stdout + result.stderr


def test_a_full_disk_gives_the_text_on_the_terminal(saved):
    result = execprof("report", saved["usual"], "--format", "csv", "-o", "/dev/full")
    assert (result.returncode, result.stdout) == (1, printed("report", saved["usual"]))
    assert "No space left" in result.stderr and "free some space" in result.stderr


# --- report A B ... ---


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


def test_merging_in_steps_gives_the_same(saved, saved_cuda, tmp_path):
    first, *others = saved["usual"], saved_cuda, saved["slow"]
    printed("report", *others, "--format", "json", "-o", tmp_path / "two.json")
    stepwise, at_once = (
        as_json("report", first, tmp_path / "two.json"),
        as_json("report", first, *others),
    )
    for report in (stepwise, at_once):
        for table in ("components", "methods", "cuda"):
            report[table].sort(key=lambda row: (row["name"], row["pipeline"] or ""))
    assert stepwise == at_once


def test_merging_under_cuda_keeps_bounds_sites_and_groups(saved_cuda, tmp_path):
    one = Report.load(saved_cuda)
    two = as_json("report", saved_cuda, elsewhere(saved_cuda, tmp_path))
    assert [row["name"] for row in two.rows] == [row["name"] for row in one.rows]
    for single, double in zip(one["components"], two["components"], strict=True):
        doubled = {k: 2 * v if type(v) is int else v for k, v in single["settled"].items()}
        assert double["settled"] == doubled
    assert two["sync_sites"][0]["wait_ns"] == 2 * one["sync_sites"][0]["wait_ns"]
    assert [group["count"] for group in two["groups"]] == [2 * g["count"] for g in one["groups"]]
    assert one["groups"] and two["summary"]["framework_tax"] is None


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
    def add_callee(report):
        report["methods"].append(report["components"][0] | {"name": "callback", "callee": True})

    a, b = saved["again"], edited(saved["usual"], tmp_path, add_callee)
    change = changes(a, b)["callback"]
    assert (change["a_calls"], change["b_calls"]) == (None, 24)
    assert re.search(r"^callback +- +24 .* not listed in A$", printed("diff", a, b), re.M)
    assert changes(b, a)["callback"]["verdict"] == "not listed in B"
    row = as_json("report", a, b).row("callback")
    assert ([part["calls"] for part in row["by_process"]], row["coverage"]) == (
        [None, 24],
        "partial",
    )


# --- diff A B ---


def changes(*arguments):
    return {change["name"]: change for change in as_json("diff", *arguments)["changes"]}


def test_a_real_slow_down_fails_the_gate(saved):
    before, after = (Report(json.loads(saved[name].read_text())) for name in ("usual", "slow"))
    ratio = after.row("component/unet")["total_ns"] / before.row("component/unet")["total_ns"]
    unet = changes(saved["usual"], saved["slow"])["component/unet"]
    assert (unet["verdict"], unet["change"]) == ("slower", pytest.approx(ratio - 1))
    result = execprof("diff", saved["usual"], saved["slow"], "--fail-above", "10%")
    assert result.returncode == 1 and "component/unet is " in result.stderr
    assert re.search(r"^component/unet +24 +24 .* slower, FAILS$", result.stdout, re.M)
    assert "\nLabel B: slow größe 🙂\n" in result.stdout
    printed("diff", saved["usual"], saved["slow"], "--fail-above", 100_000)
    printed("diff", saved["usual"], saved["usual"], "--fail-above", 0)
    lines = csv.DictReader(
        io.StringIO(printed("diff", saved["slow"], saved["usual"], "--format=csv"))
    )
    assert next(lines)["verdict"] == "faster"


def with_durations(path, tmp_path, durations, **others):
    """The report with one row, whose calls took so long."""

    def edit(report):
        row = report["components"][0]
        row |= {"calls": len(durations), "total_ns": sum(durations)} | others
        row |= {"min_ns": min(durations), "max_ns": max(durations)}
        row["histogram"] = {"sum_ns": sum(durations), "buckets": [[d, d, 1] for d in durations]}
        report |= {"components": [row], "methods": []}
        report["summary"]["total_ns"] = 100_000_000

    return edited(path, tmp_path, edit)


def test_the_spread_is_welchs_interval(saved, tmp_path):
    """By hand: each has a deviation of 3.162 ms, so the error is 2 ms, and t(8) is 2.306."""
    before = [ms * 1_000_000 for ms in (16, 18, 20, 22, 24)]
    a = with_durations(saved["usual"], tmp_path, before)
    for shift_ms, verdict, status in ((4, "same", 0), (5, "slower", 1)):
        b = with_durations(saved["usual"], tmp_path, [ns + shift_ms * 1_000_000 for ns in before])
        change = changes(a, b)["component/unet"]
        assert change["spread"] == pytest.approx(2 * 2.306 / 20, rel=0.03)
        assert (change["change"], change["verdict"]) == (shift_ms / 20, verdict)
        assert execprof("diff", a, b, "--fail-above", 10).returncode == status


def test_what_the_gate_makes_of_little_evidence(saved, tmp_path):
    def gate(before, after, **others):
        a = with_durations(saved["usual"], tmp_path, before)
        b = with_durations(saved["usual"], tmp_path, after, **others)
        return execprof("diff", a, b, "--fail-above", 10)

    single = gate([10_000_000], [20_000_000])
    assert single.returncode == 1 and "unsure, FAILS" in single.stdout
    assert gate([1000] * 9, [9000] * 9).returncode == 0, "it is under 1% of the time"
    renamed = gate([10_000_000], [10_000_000], name="other")
    assert renamed.returncode == 1 and "nothing to judge" in renamed.stderr
    assert re.search(r"^other .* new\n^component/unet .* gone$", renamed.stdout, re.M)


def test_under_cuda_a_diff_blames_the_stage_that_caused_the_work(stand_in, any_python, tmp_path):
    paths = []
    for kernel_us in (300, 900):
        step = script(stage(UNET, f"launch_even 0 100 {kernel_us}"), "sync")
        with stand_in.python(any_python) as target:
            paths.append(
                save(tmp_path / f"{kernel_us}", target, PYTHON, script("sync", *[step] * 10))
            )
    unet = changes(*paths)["component/unet"]
    assert (unet["measure"], unet["verdict"]) == ("settled", "slower")
    assert unet["b_avg_ns"] >= 81e6

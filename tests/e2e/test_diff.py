"""diff A B: what has changed between two saved reports, and the gate of --fail-above."""

import csv
import io
import json
import re

import pytest

from harness import Report, execprof
from saved_reports import changes, edited, printed, save
from stand_in import PYTHON, UNET, script, stage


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


def test_the_row_whose_own_time_changed_is_named(saved):
    rows = changes(saved["usual"], saved["slow"])
    assert rows["E2E execute"]["change"] > 0
    assert [name for name, row in rows.items() if row["culprit"]] == ["component/unet"]
    text = printed("diff", saved["slow"], saved["usual"])
    assert re.search(
        r"^Most changed: component/unet, whose own time is \S+ ms less a call$", text, re.M
    )
    assert "Most changed" not in printed("diff", saved["usual"], saved["usual"])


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

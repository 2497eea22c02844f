"""--py, against the workload's own counts and clocks, on every supported interpreter."""

import sys
from pathlib import Path

import coverage
import pytest

from harness import WORKLOADS, Target, Tracer, call_named, repeated, trace, trace_command

pytestmark = pytest.mark.usefixtures("engine")

NOTHING = ["--py", "__main__:nothing"]


def main_functions(*names):
    return repeated("--py", *(f"__main__:{name}" for name in names))


def test_every_kind_of_function(target):
    _, report = trace(target, main_functions("Worker.*", "Base.*"), "call_every_kind", 100)
    report.assert_exact()
    once_each = [
        "decorated",
        "disguised",
        "static",
        "of_class",
        "attribute",
        "__call__",
        "größe_模型",
    ]
    assert report.calls() == {
        **{f"Worker.{name}": 100 for name in once_each},
        "Worker.__call__.<locals>.nested": 100,
        "Worker.step": 200,
        "Worker.also_decorated": 1,
        "Base.inherited": 100,
    }


def test_labels_and_other_names_of_a_function(target):
    arguments = main_functions("Worker.step=one", "Worker.static=one", "Worker.inherited")
    _, report = trace(target, arguments, "call_every_kind", 10)
    assert report.calls() == {"one": 30, "Worker.inherited": 10}
    assert any("defined as __main__:Base.inherited" in note for note in report["notes"])


def test_all_threads(target):
    _, report = trace(target, NOTHING, "call_in_threads", 8, 2000)
    report.assert_exact()
    assert report.calls() == {"nothing": 16000}


def test_totals_lie_between_the_workloads_clocks(target):
    names = ["returns", "raises", "fails_in_c", "cleans_up", "recovers", "raises_again"]
    clocks, report = trace(target, main_functions(*names), "call_timed", 20)
    report.assert_exact()
    for name in names:
        row = report.row(name)
        assert row["calls"] == clocks[name]["calls"] == 20
        assert clocks[name]["inside"] <= row["total_ns"] <= clocks[name]["outside"], name
        assert row["min_ns"] <= row["p50_ns"] <= row["p99_ns"] <= row["max_ns"]
    assert report["health"]["incomplete_calls"] == 0


def test_recursion_counts_every_call_and_the_time_once(target):
    clocks, report = trace(target, main_functions("recurse"), "call_recursive", 1000)
    row = report.row("recurse")
    assert row["calls"] == 1000
    assert clocks["recurse"]["inside"] <= row["total_ns"] <= clocks["recurse"]["outside"]
    assert row["self_ns"] == row["max_ns"] == row["total_ns"]


def test_calls_under_way_at_the_attach(target):
    assert target.run("calls_waits") == "paused"
    _, report = trace(target, main_functions("*waits", "nothing"), "go")
    report.assert_exact()
    assert report.calls() == {"nothing": 5}
    for name in ("waits", "calls_waits"):
        row = report.row(name)
        assert (row["open_calls"], row["total_ns"]) == (1, 0)
        assert report.row("nothing")["total_ns"] < row["open_ns"] < report["duration_ns"]
    assert report["health"]["incomplete_calls"] == 2


def test_a_call_that_outlasts_the_trace(target):
    assert target.run("waits") == "paused"
    with Tracer(target.pid, *main_functions("waits"), "-d", 0.1) as tracer:
        report = tracer.report(send=None)
    assert report.row("waits")["open_ns"] == report["duration_ns"] >= 100_000_000


def test_a_call_under_way_in_a_forked_worker(target):
    worker = target.run("become_child")
    assert target.run("waits") == "paused"
    with Tracer(worker, *main_functions("waits")) as tracer:
        target.run("go")
        target.run("call_recursive", 1)
        report = tracer.report()
    assert 0 < report.row("waits")["open_ns"] < report["duration_ns"] - 10_000_000
    assert target.finish() == 0


def test_generators_and_coroutines_are_one_call_each(target):
    arguments = main_functions("numbers", "catches", "task", "nothing")
    _, report = trace(target, arguments, "call_resumables", 20)
    report.assert_exact()
    assert report.calls() == {"numbers": 20, "catches": 20, "task": 20, "nothing": 80}
    assert report.row("task")["min_ns"] >= 3_000_000
    assert report["health"]["incomplete_calls"] == 0


def test_generators_that_are_closed_or_dropped(target):
    _, report = trace(target, main_functions("numbers", "delegates"), "abandon_generators", 10)
    report.assert_exact()
    assert report.calls() == {"numbers": 30, "delegates": 10}
    assert report["health"]["incomplete_calls"] == 0


def test_interleaved_tasks_keep_their_own_spans(target):
    clocks, report = trace(target, main_functions("quick", "slow"), "interleave_tasks", 5)
    report.assert_exact()
    for name in ("quick", "slow"):
        row = report.row(name)
        assert row["calls"] == 5
        assert clocks[name]["inside"] <= row["total_ns"] <= clocks[name]["outside"]


def test_counts_hold_under_pythons_own_tracing(target):
    with Tracer(target.pid, *NOTHING) as tracer:
        for request in ("call_under_cprofile", "call_under_settrace", "call_nothing"):
            target.run(request, 50)
        report = tracer.report()
    report.assert_exact()
    assert report.calls() == {"nothing": 150}


def test_counts_hold_under_coverage(watchable_python, tmp_path):
    """With its tracer in Python, in C where that fits, and from 3.12 with sys.monitoring."""
    (tmp_path / "coverage").symlink_to(Path(coverage.__file__).parent)
    with Target(
        watchable_python, WORKLOADS / "functions.py", env={"PYTHONPATH": tmp_path}
    ) as target:
        runs, report = trace(target, main_functions("nothing", "numbers"), "call_under_coverage", 5)
    report.assert_exact()
    assert report.calls() == {"nothing": 10 * runs, "numbers": 5 * runs}


def test_code_objects_that_reuse_an_address(target):
    _, report = trace(target, ["--py", "made:made_wanted"], "call_short_lived", 100)
    report.assert_exact()
    assert report.calls() == {"made_wanted": 200}


def test_a_long_exception_table(target):
    _, report = trace(target, ["--py", "made:guarded"], "call_with_many_handlers")
    assert report.calls() == {"guarded": 1}
    assert report["health"]["incomplete_calls"] == 0


def test_a_module_imported_later(target):
    with Tracer(target.pid, "--py", "colorsys:rgb_to_*") as tracer:
        assert "colorsys is not imported" in tracer.messages
        target.run("call_colorsys", 7)
        report = tracer.report()
    assert report.calls() == {"rgb_to_hsv": 7}
    assert not any("not imported" in note for note in report["notes"])


def test_counting_goes_on_after_exec(target, engine):
    with Tracer(target.pid, *main_functions("nothing", "start_again")) as tracer:
        target.run("call_nothing", 10)
        assert target.run("start_again") == "ready"
        target.run("call_nothing", 5)
        report = tracer.report()
    if engine == "uprobe":
        assert report.calls() == {"nothing": 15}
        assert report.row("start_again")["coverage"] == "unpaired"
    else:
        made = {"nothing": 15, "start_again": 1}
        report.assert_truthful({None: made}, may_be_marked=made)


def test_a_command_is_traced_from_its_first_instruction(python, tmp_path):
    script = tmp_path / "script"
    script.write_text(f"#!/usr/bin/env {python}\ndef f(): pass\nf(); f()\nraise SystemExit(3)\n")
    script.chmod(0o755)
    report = trace_command(tmp_path, ["--py", "__main__:f"], script, status=3)
    report.assert_exact()
    assert report.calls() == {"f": 2}


def test_methods_defined_after_the_attach_have_their_qualified_names(python, tmp_path):
    script = f"import sys; sys.path += ['{WORKLOADS}']; __import__('functions').call_every_kind(3)"
    report = trace_command(tmp_path, ["--py", "functions:Worker.[sod_]*"], python, "-c", script)
    once_each = [
        "static",
        "of_class",
        "decorated",
        "disguised",
        "__call__",
        "__call__.<locals>.nested",
    ]
    assert report.calls() == {"Worker.step": 6} | {f"Worker.{name}": 3 for name in once_each}


def test_a_command_behind_a_launcher_is_exact_or_marked(python, tmp_path):
    script = "import time\ndef f(): time.sleep(0.01)\nfor _ in range(100): f()"
    launcher = ["sh", "-c", 'exec "$@"', "sh", python, "-c", script]
    row = trace_command(tmp_path, ["--py", "__main__:f"], *launcher).row("f")
    assert (row["calls"], row["coverage"]) == (100, "exact") or (
        row["calls"] > 0 and row["coverage"] == "late"
    )


def test_lost_events_are_counted_and_later_numbers_are_right(any_target):
    with Tracer(any_target.pid, *main_functions("nothing", "recurse")) as tracer:
        for _ in range(2):  # the loss of a function that has never run could be any row's
            any_target.run("call_nothing", 1)
            any_target.run("call_timed", 1)
        with tracer.stopped():
            any_target.run("call_nothing", 200_000)
        any_target.run("call_timed", 30)
        clocks = any_target.run("call_recursive", 5)["recurse"]
        report = tracer.report()
    counted, health = report.row("nothing")["calls"], report["health"]
    assert counted < 200_002 <= counted + health["lost_calls"] <= counted + health["lost_events"]
    assert report.marked() == {"nothing": "lossy"}
    assert report.row("recurse")["calls"] == 5
    assert clocks["inside"] <= report.row("recurse")["total_ns"] <= clocks["outside"]


def test_nothing_is_lost_while_the_heap_is_searched(any_target):
    arguments = ["--native", "libc:getppid"]
    _, report = trace(any_target, arguments, "import_framework_into_large_heap")
    assert report["health"]["probe_hits"] > 1000
    report.assert_exact()


def test_pages_that_the_kernel_is_moving(any_target):
    """A probe's program can wait for the page, and a watchpoint's cannot."""
    _, report = trace(any_target, [*NOTHING, "--engine", "uprobe"], "call_while_pages_move", 50_000)
    report.assert_exact()
    assert report.calls() == {"nothing": 50_000}


def test_greenlets_are_counted():
    with Target(sys.executable, WORKLOADS / "functions.py") as target:
        made, report = trace(target, main_functions("switches", "nothing"), "call_in_greenlets", 4)
    report.assert_exact()
    assert report.calls() == {"switches": made, "nothing": 4}
    row = report.row("switches")
    assert row["min_ns"] >= 5e6 and row["total_ns"] >= 4 * 30e6
    assert report["health"]["incomplete_calls"] == 0


def test_a_function_that_is_defined_later_is_waited_for(target):
    with Tracer(target.pid, *main_functions("nothings")) as tracer:
        assert "is waited for; did you mean __main__:nothing" in tracer.messages
        target.run("define", "nothings")
        target.run("call_defined", "nothings", 3)
        report = tracer.report()
    report.assert_exact()
    assert (report.calls(), report["notes"]) == ({"nothings": 3}, [])


def test_a_glob_spends_rows_only_on_what_runs(any_target):
    _, report = trace(any_target, ["--py", "*:*"], "call_nothing", 5)
    assert report.calls()["nothing"] == 5
    assert all(row["calls"] or row["open_calls"] for row in report.rows)


def test_names_that_are_not_ascii_in_a_script_that_ends_at_once(python, tmp_path):
    script = "def größe(): pass\ndef 模型(): größe()\n模型(); import os; os._exit(0)"
    report = trace_command(tmp_path, ["--py", "__main__:*"], python, "-c", script)
    report.assert_exact()
    assert report.calls() == {"größe": 1, "模型": 1}


@pytest.mark.parametrize("letter", ["n", "é"])
def test_a_name_beyond_the_limit_is_cut(any_target, letter):
    _, report = trace(any_target, ["--py", "made:*"], *call_named(letter * 5000))
    ((name, calls),) = report.calls().items()
    assert calls == 1 and name.endswith("...") and 500 < len(name.encode()) <= 511

"""The watch engine and the hand-over, against pipelines that keep their own books."""

import contextlib
import time

import pytest

from harness import (
    WORKLOADS,
    Target,
    Tracer,
    breakpoints,
    is_callee,
    trace,
    wait_until,
)

WATCH = ["--engine", "watch"]
# The rows that the slot sees, and that are marked if it is armed too late.
DIRECT = ["encode_prompt", "prepare_latents", "retrieve_timesteps", "scheduler.step"]


@pytest.fixture
def staged(watchable_python):
    with Target(watchable_python, WORKLOADS / "staged.py") as started:
        yield started


@pytest.fixture
def any_staged(any_python):
    with Target(any_python, WORKLOADS / "staged.py") as started:
        yield started


@contextlib.contextmanager
def watching(target, *arguments, first=("requests", 1)):
    """A tracer that has handed over to watchpoints, and taken its probes away."""
    probed = 0
    if "--py" in arguments:  # the hand-over waits for no request, and may come before our look
        with Tracer(target.pid, "--engine", "uprobe", *arguments):
            probed = breakpoints(target.pid)
    with Tracer(target.pid, *WATCH, *arguments) as tracer:
        probed = max(probed, breakpoints(target.pid))
        target.run(*first)
        wait_until(lambda: breakpoints(target.pid) <= probed - 3)
        yield tracer


def check(target, report, engine="watch", may_be_marked=(), unasked=("Base.load_adapter",)):
    """Every row is right or marked, and those that are not marked cover the stage's own clock."""
    truth = {kind or None: rows for kind, rows in target.run("truth").items()}
    for rows in truth.values():
        for name in [name for name in unasked if name in rows]:
            if not any(row["name"] == name for row in report.rows):  # under 1%
                del rows[name]
    report.assert_truthful(
        {kind: {name: row["calls"] for name, row in rows.items()} for kind, rows in truth.items()},
        may_be_marked=[*may_be_marked, *unasked],
    )
    assert report["health"]["engine"] in engine
    marked = {name for name in report.marked() if not (may_be_marked and is_callee(name))}
    assert marked <= {*may_be_marked}, report["notes"]
    for row in report.rows:
        if row["coverage"] == "exact" and row["name"] in truth.get(row["pipeline"], {}):
            assert truth[row["pipeline"]][row["name"]]["inside"] <= row["total_ns"], row
    return truth


def test_every_row_is_exact_and_other_calls_pay_nothing(staged):
    with watching(staged) as tracer:
        for request in ("with_introspection", "with_wrong_arguments", "under_cprofile"):
            staged.run(request)
        staged.run("busy_request", 20)
        report = tracer.report()
    check(staged, report)
    assert report["health"]["incomplete_calls"] == 0
    assert report["health"]["probe_hits"] < 5000  # the last request alone makes 100,000 calls
    assert report["summary"]["total_ns"] == sum(row["self_ns"] for row in report.rows)


def test_auto_hands_over_in_the_middle_of_a_request(staged):
    steps = 1000
    _, report = trace(staged, [], "busy_request", steps)
    check(staged, report)
    assert report["health"]["incomplete_calls"] == 0
    assert report["health"]["probe_hits"] < 5000 * steps


def test_auto_keeps_the_probes_while_they_are_cheap(any_staged):
    any_staged.run("build", "Image")
    _, report = trace(any_staged, [], "requests", 3, "Image")
    check(any_staged, report, engine="uprobe")
    assert report["notes"] == []


def test_a_hand_over_among_busy_threads(staged):
    _, report = trace(staged, [], "in_pool", 4, 16, 200)
    check(staged, report)
    assert report["health"]["incomplete_calls"] == 0


def test_a_fresh_thread_for_each_request(staged):
    with watching(staged) as tracer:
        staged.run("in_fresh_threads", 4, 100)
        report = tracer.report()
    check(staged, report)


def test_the_rows_that_a_late_slot_can_have_missed_are_marked(staged):
    with watching(staged) as tracer:
        with tracer.stopped():
            assert staged.run("paused_at_depth", 3) == "paused"
        time.sleep(0.5)
        staged.run("go")
        report = tracer.report()
    check(staged, report, may_be_marked=DIRECT)
    assert report.marked()["encode_prompt"] == report.marked()["scheduler.step"] == "late"


def test_several_pipelines(staged):
    staged.run("build", "Refiner")
    with watching(staged) as tracer:
        staged.run("alternate", 4, "Refiner")
        report = tracer.report()
    check(staged, report)


def test_a_class_that_calls_its_base_class(staged):
    staged.run("build", "Inherits")
    with watching(staged, first=("requests", 1, "Inherits")) as tracer:
        staged.run("requests", 3, "Inherits")
        report = tracer.report()
    check(staged, report)


def test_nested_components_need_no_registers(staged):
    staged.run("build", "Image")
    with watching(staged, first=("in_fresh_threads", 1, 0, "Image")) as tracer:
        staged.run("in_fresh_threads", 4, 0, "Image")
        staged.run("requests", 4, "Image")
        report = tracer.report()
    check(staged, report)


def test_a_method_without_a_register_is_marked_and_sampled(any_staged):
    any_staged.run("build", "Blocks")
    with watching(any_staged, first=("requests", 1, "Blocks")) as tracer:
        any_staged.run("requests", 20, "Blocks")
        report = tracer.report()
    truth = check(any_staged, report, may_be_marked=[*DIRECT, "scheduler.set_timesteps"])
    row, own = report.row("scheduler.step", pipeline="Blocks"), truth["Blocks"]["scheduler.step"]
    # It is also late, which is the worse mark, if the hand-over came before its first call.
    assert row["coverage"] in ("sampled", "late") and row["calls"] < own["calls"]
    assert row["sampled_ns"] > 0 and row["total_ns"] == pytest.approx(own["inside"], rel=0.3)
    assert (row["sampled_ns"] < row["total_ns"]) == (row["calls"] > 0)
    assert any("--engine uprobe" in note for note in report["notes"])


def test_components_that_need_more_registers_than_there_are_keep_the_probes(any_staged):
    any_staged.run("build_many")
    with Tracer(any_staged.pid, *WATCH) as tracer:
        for name in "ABCD":
            any_staged.run("requests", 1, name)
        report = tracer.report()
    check(any_staged, report, engine="uprobe")
    assert "more than the processor's registers" in report["notes"][0]


@pytest.mark.parametrize("keep", [0, 1], ids=["dropped", "kept"])
def test_stages_that_raise(staged, keep):
    with watching(staged) as tracer:
        for name in ("component/unet", "component/text_encoder", "scheduler.step"):
            staged.run("fail_in", name, keep)
            staged.run("requests", 1)
        report = tracer.report()
    check(staged, report)
    assert report["health"]["incomplete_calls"] == 0


def test_frequent_exceptions_pay_nothing_and_every_call_still_counts(staged):
    with watching(staged) as tracer:
        for _ in range(12):
            staged.run("raise_often")
        staged.run("fail_in", "component/text_encoder")
        staged.run("fail_in", "component/unet", 1)
        staged.run("requests", 1)
        report = tracer.report()
    truth = check(staged, report)
    assert report.calls("Text")["component/text_encoder"] == truth["Text"]["encode_prompt"]["calls"]
    assert report["health"]["probe_hits"] < 12 * 100_000 * 0.9


@pytest.mark.parametrize("stopped", [False, True], ids=["tracer-running", "tracer-stopped"])
@pytest.mark.parametrize("spin", ["spin_in_request", "spin_between_requests"])
def test_a_hot_slot_is_switched_off(any_staged, spin, stopped):
    with watching(any_staged) as tracer:
        any_staged.run(*(("requests", 1) if spin == "spin_between_requests" else (spin, 0)))
        time.sleep(0.2)  # until the slot is where the spinning will be
        with tracer.stopped() if stopped else contextlib.nullcontext():
            any_staged.run(spin, 3_000_000)
        if spin == "spin_between_requests":
            time.sleep(0.2)
            any_staged.run("requests", 1)
        report = tracer.report()
    check(any_staged, report, may_be_marked=DIRECT)
    assert 256 < report["health"]["probe_hits"] < 200_000  # no slot is closed for fewer
    assert (report.row("scheduler.step")["coverage"] == "exact") == (spin != "spin_in_request")


@pytest.mark.parametrize(
    "request_", ["with_previews", "by_hand", "by_hand_in_a_thread", "with_decode_replaced"]
)
def test_a_component_that_begins_to_be_called_from_elsewhere(staged, request_):
    with watching(staged) as tracer:
        for _ in range(2):
            staged.run(request_)
        report = tracer.report()
    check(staged, report)


@pytest.mark.parametrize(
    "command",
    [("with_step_wrapped", "between"), ("with_step_wrapped", "within"), ("with_a_slow_wrapper",)],
    ids="-".join,
)
def test_a_plain_wrapper_is_put_on_a_method(staged, command):
    with watching(staged) as tracer:
        staged.run("requests", 1)
        staged.run(*command)
        staged.run("requests", 2)
        report = tracer.report()
    check(staged, report)


def test_a_method_that_begins_to_be_called_from_elsewhere_is_marked(staged):
    with watching(staged) as tracer:
        staged.run("with_a_step_in_a_callback")
        report = tracer.report()
    check(staged, report, may_be_marked=["scheduler.step"])
    assert report.row("scheduler.step")["coverage"] != "exact"


def test_brief_requests_of_a_class_that_is_built_later(staged):
    with watching(staged) as tracer:
        staged.run("build", "Unguarded")
        staged.run("requests", 3, "Unguarded")
        report = tracer.report()
    check(staged, report, engine=("watch", "uprobe"), may_be_marked=DIRECT)
    assert report.row("E2E execute", pipeline="Unguarded")["calls"] == 3


def test_the_hand_over_does_not_wait_for_a_request_that_was_under_way(staged):
    assert staged.run("paused_then_busy", 400) == "paused"
    with Tracer(staged.pid) as tracer:
        staged.run("go")
        staged.run("forget")
        staged.run("requests", 2)
        report = tracer.report()
    request = report.row("E2E execute")
    assert (request["calls"], request["open_calls"], report["health"]["engine"]) == (2, 1, "watch")
    assert report.calls("Text")["scheduler.step"] == 406 and not report.marked()
    assert report["health"]["probe_hits"] < 400 * 5000


def test_a_running_stage_has_its_name(staged):
    with watching(staged) as tracer:
        assert staged.run("paused_in_stage") == "paused"
        report = tracer.report()
    assert [row["name"] for row in report.rows if row["open_calls"]] == [
        "component/unet",
        "E2E execute",
    ]


def test_the_probes_come_back_where_a_slot_cannot_be_trusted(staged):
    with watching(staged) as tracer:
        staged.run("at_every_depth", 120, 180)
        report = tracer.report()
    check(staged, report, engine="uprobe", may_be_marked=DIRECT)
    assert any("end of a chunk" in note for note in report["notes"])


def test_the_probes_come_back_after_exec(any_staged):
    with watching(any_staged) as tracer:
        watched = breakpoints(any_staged.pid)
        assert any_staged.run("start_again") == "ready"
        wait_until(lambda: breakpoints(any_staged.pid) > watched)
        time.sleep(0.1)
        any_staged.run("requests", 2)
        report = tracer.report()
    assert report.calls("Text")["component/unet"] == 9
    assert report.marked()["component/unet"] == "late"


@pytest.mark.parametrize("seed", range(3))
def test_random_requests_are_exact_or_marked(staged, watchable_python, seed):
    with watching(staged) as tracer:
        staged.run("at_random", 10 * watchable_python.minor + seed)
        report = tracer.report()
    check(staged, report, engine=("watch", "uprobe"), may_be_marked=DIRECT)


def test_named_functions_get_registers(watchable_python):
    names = ["returns", "raises", "cleans_up", "raises_again"]
    arguments = [word for name in names for word in ("--py", f"__main__:{name}")]
    with (
        Target(watchable_python, WORKLOADS / "functions.py") as target,
        watching(target, *arguments, first=("call_nothing", 1)) as tracer,
    ):
        clocks = target.run("call_timed", 10)
        target.run("call_nothing", 100_000)
        report = tracer.report()
    report.assert_exact()
    assert report["health"]["engine"] == "watch" and report["health"]["probe_hits"] < 5000
    for name in names:
        assert report.row(name)["calls"] == 10
        assert clocks[name]["inside"] <= report.row(name)["total_ns"] <= clocks[name]["outside"]


def test_a_named_function_that_is_hot_goes_back_to_the_probes(any_target):
    with watching(any_target, "--py", "__main__:nothing", first=("call_nothing", 1)) as tracer:
        any_target.run("call_in_threads", 4, 25_000)
        report = tracer.report()
    report.assert_exact()
    assert (report.calls(), report["health"]["engine"]) == ({"nothing": 100_001}, "uprobe")


def test_a_named_function_is_cheap_by_default(staged):
    _, report = trace(staged, ["--py", "__main__:Base.load_adapter=adapter"], "busy_request", 1000)
    # This autoencoder's two methods and the slot take the other registers.
    report.assert_truthful({"Text": {"adapter": 1, "scheduler.step": 1000}})
    assert report["health"]["engine"] == "watch"
    assert report["health"]["probe_hits"] < 5000 * 1000


def test_a_second_definition_is_counted_too(watchable_python):
    with (
        Target(watchable_python, WORKLOADS / "functions.py") as target,
        watching(target, "--py", "__main__:nothing", first=("call_nothing", 1)) as tracer,
    ):
        watched = breakpoints(target.pid)
        target.run("define", "nothing")
        wait_until(lambda: breakpoints(target.pid) > watched)
        wait_until(lambda: breakpoints(target.pid) <= watched)
        target.run("call_defined", "nothing", 10)
        report = tracer.report()
    # The new one might have been called in the instant before the probes were back.
    assert (report.calls(), report.marked()) == ({"nothing": 21}, {"nothing": "late"})
    assert report["health"]["engine"] == "watch"


@pytest.mark.parametrize(
    ("arguments", "taken", "reason"),
    [(["--py", "__main__:retrieve_*"], 0, "a pattern with *"), ([], 4, "a debugger")],
)
def test_auto_stays_exact_and_says_what_that_costs(any_staged, arguments, taken, reason):
    any_staged.run("take_registers", taken)
    _, report = trace(any_staged, arguments, "busy_request", 100)
    check(any_staged, report, engine="uprobe")
    (note,) = report["notes"]
    assert reason in note and "% of the time" in note


def test_a_callee_has_a_row_if_it_takes_over_one_percent(python, engine):
    with Target(python, WORKLOADS / "staged.py") as target:
        _, report = trace(target, [], "requests", 5)
        check(target, report, engine=engine, unasked=())
    callees = [row["total_ns"] for row in report.rows if is_callee(row["name"])]
    assert 100 * min(callees) > report["summary"]["total_ns"]
    assert report["summary"]["total_ns"] == sum(row["self_ns"] for row in report.rows)


def test_a_row_shows_how_much_the_probes_inflate_it(any_staged):
    with Tracer(any_staged.pid, "--engine", "uprobe", report_format="text") as tracer:
        any_staged.run("busy_request", 5)
        assert "~inflated" in tracer.text()
    _, report = trace(any_staged, ["--engine", "uprobe"], "busy_request", 5)
    request, unet = report.row("E2E execute"), report.row("component/unet")
    assert report["health"]["overhead_ns"] >= request["overhead_ns"] >= unet["overhead_ns"]
    assert unet["overhead_ns"] > 100 * report.row("encode_prompt")["overhead_ns"] > 0


def test_the_end_of_the_target_marks_nothing(staged):
    with watching(staged) as tracer:
        staged.run("requests", 1)
        truth = staged.run("linger_at_exit")
        assert staged.finish() == 0
        report = tracer.report(send=None)
    report.assert_exact()
    assert report.calls("Text")["component/unet"] == truth["Text"]["component/unet"]["calls"]
    assert (report["health"]["engine"], report["notes"]) == ("watch", [])


@pytest.mark.parametrize("attempt", range(3))
def test_a_stop_in_the_middle_of_a_request_marks_nothing(any_staged, attempt):
    """Most such stops find some events still queued."""
    with watching(any_staged) as tracer:
        assert any_staged.run("endless_request") == "under way"
        time.sleep(0.05)
        report = tracer.report()
    assert report.calls("Text")["encode_prompt"] == 2
    assert report["health"]["engine"] == "watch"
    report.assert_exact()


def test_the_target_runs_on_after_kill_9(any_staged):
    with watching(any_staged) as tracer:
        any_staged.begin("in_pool", 4, 8, 50)
        time.sleep(0.05)
        tracer.process.kill()
    assert any_staged.answer() is None
    wait_until(lambda: tracer.process.poll() is not None)
    assert any_staged.run("take_registers", 4) is None  # all are free again

"""The hottest functions of a plain script, against its own clocks."""

import pytest

from harness import WORKLOADS, Target, Tracer, assert_fails, code_of, execprof, trace

SCRIPT = WORKLOADS / "script.py"


@pytest.fixture
def any_script(any_python):
    with Target(any_python, SCRIPT) as started:
        yield started


def by_name(report):
    return {function["name"]: function for function in report["functions"]}


@pytest.mark.usefixtures("priority")
def test_wall_time_within_the_stated_error_and_no_idle_thread(python):
    with Target(python, SCRIPT) as target:
        clocks, report = trace(target, [], "work", 1500)
    functions = by_name(report)
    hot, waits = functions["Parser.hot"], functions["waits_for_the_disk"]
    assert report["functions"][0] == hot
    line = SCRIPT.read_text().splitlines().index("    def hot(self):") + 1
    assert (hot["module"], hot["file"], hot["line"]) == ("__main__", str(SCRIPT), line)
    # The error is stated at 95%, so twice that is all but certain.
    assert abs(hot["self_ns"] - clocks["Parser.hot"]["inside"]) < 2 * hot["error_ns"]
    assert abs(waits["total_ns"] - clocks["waits"]["inside"]) < 2 * waits["error_ns"]
    assert functions["work"]["total_ns"] >= hot["total_ns"] + waits["total_ns"]
    assert not any(f["module"] in ("threading", "queue") for f in report["functions"])
    assert (report["health"]["engine"], report["health"]["probe_hits"]) == ("sample", 0)


@pytest.mark.usefixtures("priority")
def test_a_thread_that_stays_in_one_call_counts_if_it_computes(any_script):
    ns, report = trace(any_script, [], "one_long_call")
    assert report["functions"][0]["name"] == "one_long_call"
    assert 0.7 * ns < report["functions"][0]["self_ns"] < 1.1 * ns


def test_recursion_counts_once(any_script):
    _, report = trace(any_script, [], "descend", 50, 300)
    assert 0 < by_name(report)["descend"]["total_ns"] <= report["duration_ns"]


def test_an_idle_process_says_so_and_is_no_success(any_script):
    with Tracer(any_script.pid, "-d", 0.3) as tracer:
        report = tracer.report(send=None, status=1)
    assert report["functions"] == [] and "idle" in report["notes"][0]


def test_a_busy_process_says_that_the_named_function_has_not_run(any_script):
    _, report = trace(any_script, ["--py", "__main__:one_long_call"], "descend", 1, 500)
    assert "descend" in by_name(report)
    assert report["notes"] == ["no call seen: none of the named functions has run"]


def test_engine_sample_leaves_the_interpreter_alone(any_python):
    with Target(any_python, WORKLOADS / "staged.py") as target:
        code = code_of(target.pid)
        with Tracer(target.pid, "--engine", "sample") as tracer:
            target.run("busy_request", 200)
            assert code_of(target.pid) == code
            target.run("take_registers", 4)
            report = tracer.report()
    assert report.rows == [] and by_name(report)["Text.__call__"]["total_ns"] > 0
    assert (report["health"]["engine"], report["health"]["probe_hits"]) == ("sample", 0)


def test_engine_sample_cannot_time_a_function(any_script):
    result = execprof("-p", any_script.pid, "--engine", "sample", "--py", "__main__:work")
    assert_fails(result, "--engine sample cannot time --py __main__:work", status=2)

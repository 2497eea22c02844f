"""The preset on Halide, against the workloads' own counts and Halide's own report."""

import collections
import json
import os
import re
import subprocess
import sys
import tempfile

import pytest

from harness import (
    WORKLOADS,
    Target,
    Tracer,
    compile_workload,
    elsewhere,
    execprof,
    trace,
    trace_command,
)

RUN, COMPILE = "Halide JIT run", "Halide JIT compile"
PATHS = [os.environ["HALIDE_PATH"], *filter(None, os.getenv("OLD_HALIDE_PATHS", "").split(":"))]
HEAP = "allocations", "bytes", "peak_bytes"
# Debian's Halide 14 has no callables, and has inlined what shows that a run of the JIT begins.
on_wheels = pytest.mark.parametrize("start_halide", PATHS[:2], indirect=True, ids=os.path.basename)


class Talkative(Target):
    """One whose standard error, where Halide reports, is kept."""

    def __init__(self, *argv, **options):
        self.errors = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as this does)
        super().__init__(*argv, stderr=self.errors, **options)
        self.said = ""

    def answer(self):
        """Later versions report on standard output."""
        while True:
            try:
                return super().answer()
            except json.JSONDecodeError as error:
                self.said += error.doc

    def finish(self):
        self.process.stdin.close()
        self.said += self.process.stdout.read().decode()
        return super().finish()

    def profile(self):
        """All of its reports added up, as {(pipeline, Func or None): figures}."""
        figures = collections.defaultdict(collections.Counter)
        text = self.said + os.pread(self.errors.fileno(), 1 << 24, 0).decode()
        heading = r"^(\S+)\n total time: (\S+) ms.*runs: (\d+).*\n(?:.*threads used.*\n)?"
        heading += r" heap allocations: (\d+) +peak heap usage: (\d+).*\n((?:  .*\n)*)"
        for name, ms, runs, allocations, peak, funcs in re.findall(heading, text, re.M):
            add(figures[name, None], runs, float(ms), allocations, peak)
            for func, ms_a_run, rest in re.findall(r"^ +(\S+): +(\S+)ms(.*)", funcs, re.M):
                memory = re.search(r"peak: (\d+) +num: (\d+)", rest) or [0, 0, 0]
                add(figures[name, func], runs, float(ms_a_run) * int(runs), memory[2], memory[1])
        return figures


def add(figures, runs, ms, allocations, peak):
    figures.update(runs=int(runs), ms=ms, num_allocs=int(allocations))
    figures["memory_peak"] = max(figures["memory_peak"], int(peak))


def assert_profile(report, target):
    """It prints a Func's time of one run, cut to a microsecond; and at times Funcs of its own."""
    ours = {(each["pipeline"], each["func"]): each for each in report["halide_profile"]}
    theirs = target.profile()
    assert theirs and {name for name, _ in ours} == {name for name, _ in theirs}
    assert sum(figures["num_allocs"] for figures in theirs.values()) > 0
    for key, figures in theirs.items():
        runs = theirs[key[0], None]["runs"]
        assert (ours[key]["runs"], ours[key]["num_allocs"], ours[key]["memory_peak"]) == (
            runs,
            figures["num_allocs"],
            figures["memory_peak"],
        )
        assert ours[key]["time_ns"] / 1e6 == pytest.approx(figures["ms"], abs=0.0011 * runs)


@pytest.fixture(scope="module", params=PATHS, ids=os.path.basename)
def start_halide(request):
    env = os.environ | {"PYTHONPATH": request.param, "TERM": "dumb"}
    return lambda: Talkative(sys.executable, WORKLOADS / "halide_pipelines.py", env=env)


@pytest.fixture
def jit(start_halide):
    with start_halide() as started:
        yield started


@pytest.fixture(scope="module")
def build(start_halide, tmp_path_factory):
    directory = tmp_path_factory.mktemp("halide")
    built = {}

    def build(target):
        if target not in built:
            stem = directory / target
            for name, more in [
                ("serial", ""),
                ("parallel", ""),
                ("imaging::mangled", "-c_plus_plus_name_mangling"),
            ]:
                whole = f"{target}-no_runtime{more}"
                compiler.run(
                    "compile_ahead", f"{stem}.{name}.o", name, int(name == "parallel"), whole
                )
            compiler.run("compile_runtime", f"{stem}.runtime.o", target)
            objects = directory.glob(f"{target}.*.o")
            built[target] = compile_workload("g++", "halide_host.cpp", stem, *objects, "-pthread")
        return built[target]

    with start_halide() as compiler:
        yield build


@pytest.fixture
def host(build):
    with Talkative(build("host")) as started:
        yield started


@pytest.fixture
def profiled_host(build):
    with Talkative(build("host-profile"), env={"TERM": "dumb"}) as started:
        yield started


def heap_of(report, name):
    (heap,) = [each for each in report["heaps"] if each["name"] == name]
    return heap


def own_heap(host, name, times):
    host.run("count", 1)
    counted = host.run(name, times)
    host.run("count", 0)
    return counted


def test_a_row_for_each_pipeline_with_its_heap(host):
    runs = {"serial": 7, "parallel": 5, "imaging::mangled": 3}
    own = {name: own_heap(host, name, times) for name, times in runs.items()}
    with Tracer(host.pid) as tracer:
        clocks = {name: host.run(name, times)["ns"] for name, times in runs.items()}
        report = tracer.report()
    report.assert_exact()
    assert report.calls() == runs and report["halide_profile"] == []
    for name in runs:
        heap = heap_of(report, name)
        assert report.row(name)["total_ns"] < clocks[name] and not heap["partial"]
        exact = HEAP[:2] if name == "parallel" else HEAP  # how many strips overlap varies
        assert [heap[key] for key in exact] == [own[name][key] for key in exact]
        assert heap["allocations"] == 5 * runs[name]
    peaks = heap_of(report, "parallel")["peak_bytes"], own["serial"]["peak_bytes"]
    assert peaks[1] <= peaks[0] <= own["serial"]["bytes"] / 7


def test_a_peak_under_the_programs_own_allocator_is_unknown(host):
    host.run("count", 1)
    own, report = trace(host, [], "serial", 4)
    heap = heap_of(report, "serial")
    assert [heap[key] for key in HEAP] == [own["allocations"], own["bytes"], None]


def test_heaps_of_runs_side_by_side_are_right_or_marked(host):
    _, report = trace(host, [], "both", 100)
    assert report.calls() == {"serial": 100, "parallel": 100}
    assert all(each["partial"] or each["allocations"] == 500 for each in report["heaps"])


def test_a_failed_run_and_a_pattern_on_a_pipeline(host):
    with Tracer(host.pid, "--native", "serial") as tracer:
        host.run("fail", 2)
        host.run("serial", 3)
        report = tracer.report()
    assert report.calls() == {"serial": 5} and heap_of(report, "serial")["allocations"] == 15


@pytest.mark.parametrize("features", ["avx2-fma-f16c", "avx512_skylake", "avx512_sapphirerapids"])
def test_vector_code_can_be_traced(build, features):
    listed = execprof("--list", "--", build(f"x86-64-linux-{features}"))
    names = [line.split()[1] for line in listed.stdout.splitlines()]
    assert (names, listed.stderr) == (["imaging::mangled", "parallel", "serial"], "")


def test_the_profile_is_halides_own_through_resets_and_the_exit(profiled_host, tmp_path):
    host = profiled_host
    host.run("serial", 2)  # Halide's report has these too
    with Tracer(host.pid) as tracer:
        for request in [("serial", 5), ("parallel", 4), ("reset", 0), ("serial", 3)]:
            host.run(*request)
        assert host.finish() == 0
        report = tracer.report(send=None)
    assert_profile(report, host)
    assert report.calls() == {"serial": 8, "parallel": 4}

    saved = tmp_path / "saved.json"
    saved.write_text(json.dumps(report))
    assert json.loads(execprof("report", saved, "--format", "json").stdout) == report
    merged = json.loads(execprof("report", saved, elsewhere(saved), "--format", "json").stdout)
    for key, summed in [("heaps", "allocations"), ("halide_profile", "num_allocs")]:
        for one, both in zip(report[key], merged[key], strict=True):
            assert both[summed] == 2 * one[summed]
            assert all(both[name] == one[name] for name in one if "peak" in name)
    text = execprof("report", saved).stdout
    assert re.search(r"^serial +8 .* 40 ", text, re.M) and re.search(
        r"^   wave\S* +10 ", text, re.M
    )


def test_the_profile_of_a_process_that_goes_on(profiled_host):
    _, report = trace(profiled_host, [], "serial", 6)
    profiled_host.run("reset", 0)
    assert_profile(report, profiled_host)


def test_symbols_in_a_debug_file_and_none_at_all(build, tmp_path):
    stripped = tmp_path / "host"
    subprocess.run(["objcopy", "--only-keep-debug", build("host"), f"{stripped}.debug"], check=True)
    link = f"--add-gnu-debuglink={stripped}.debug"
    subprocess.run(["objcopy", "--strip-all", link, build("host"), stripped], check=True)
    report = trace_command(tmp_path, [], stripped, input="serial 2")
    assert report.calls() == {"serial": 2} and heap_of(report, "serial")["peak_bytes"]
    os.remove(f"{stripped}.debug")
    (note,) = trace_command(tmp_path, ["--preset", "halide"], stripped, input="serial 2")["notes"]
    assert "none of Halide's symbols were found; host is stripped" in note


@on_wheels
def test_jit_runs_count_once_and_apart_from_compiles(jit):
    jit.run("define", "cold")
    jit.run("define", "warm")
    with Tracer(jit.pid) as tracer:
        compile_ns = jit.run("compile_now", "warm")
        jit.run("compile_now", "warm")
        run_ns = jit.run("realize", "warm", 5) + jit.run("realize_into", "warm", 4)
        jit.run("ask_bounds", "warm")
        both_ns = jit.run("realize", "cold", 1)
        report = tracer.report()
    report.assert_exact()
    assert report.calls() == {RUN: 10, COMPILE: 2} and report["health"]["incomplete_calls"] == 0
    assert not any(branch["parent"] is not None for branch in report["tree"])
    assert report["summary"]["total_ns"] < compile_ns + run_ns + both_ns


def test_runs_that_a_build_hides_are_marked(jit):
    jit.run("define", "plain")
    _, report = trace(jit, [], "realize", "plain", 3)
    assert report.row(RUN)["calls"] == 3 or report.row(RUN)["coverage"] == "partial"


@on_wheels
def test_callables(jit):
    jit.run("define", "called", "profile")
    own_ns, report = trace(jit, [], "call", "called", 6)
    assert report.calls() == {RUN: 6, COMPILE: 1} and report.row(RUN)["total_ns"] < own_ns
    assert_profile(report, jit)


def test_the_jits_profile_adds_up_over_its_resets(jit):
    jit.run("define", "first", "profile")
    jit.run("define", "second", "profile")
    with Tracer(jit.pid) as tracer:
        for name, times in [("first", 6), ("second", 3), ("first", 2)]:
            jit.run("realize", name, times)
        report = tracer.report()
    assert_profile(report, jit)
    first, second = (each["runs"] for each in report["halide_profile"] if not each["func"])
    assert 3 * first == 8 * second  # Halide 14 takes a query of bounds for a run


@on_wheels
def test_the_target_lives_through_exceptions(jit):
    jit.run("define", "fussy")
    with Tracer(jit.pid) as tracer:
        for _ in range(3):
            assert jit.run("fail_to_run", "fussy") and jit.run("fail_to_compile")
        jit.run("ask_bounds", "fussy")
        jit.run("realize", "fussy", 2)
        report = tracer.report()
    report.assert_exact()
    assert report.calls() == {RUN: 5, COMPILE: 4} and report["health"]["incomplete_calls"] == 0
    assert jit.finish() == 0

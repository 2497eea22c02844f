"""The preset on Halide, against the workloads' own counts and Halide's own report."""

import collections
import contextlib
import ctypes
import json
import os
import re
import subprocess
import sys
import tempfile

import pytest

from execprof import Row, Scope, Stats
from harness import (
    ROOT,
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
FIGURES = "runs", "time_ns", "num_allocs", "memory_total", "memory_peak"
ctypes.CDLL(ROOT / "build/libexecprof.so")  # which then answers to its soname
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

    def reports(self):
        return self.said + os.pread(self.errors.fileno(), 1 << 24, 0).decode()

    def profile(self, since=0):
        """Its reports added up, as {(pipeline, Func or None): figures}."""
        figures = collections.defaultdict(collections.Counter)
        text = self.reports()[since:]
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


def assert_profile(report, target, since=0):
    """It prints a Func's time of one run, cut to a microsecond; and at times Funcs of its own."""
    ours = {(each["pipeline"], each["func"]): each for each in report["halide_profile"]}
    theirs = target.profile(since)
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
    env = os.environ | {"PYTHONPATH": f"{request.param}:{ROOT}/bindings/python", "TERM": "dumb"}
    env["LD_LIBRARY_PATH"] = str(ROOT / "build")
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
    result = execprof("--preset", "halide", "--", stripped, input="serial 2")
    assert result.returncode == 1
    assert "none of Halide's symbols were found; host is stripped" in result.stderr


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


def test_a_scope_has_jit_pipelines_and_funcs_by_name_with_its_own_peaks(jit):
    jit.run("define", "sharpen", "profile")
    with Scope(jit.pid) as outer:
        jit.run("realize", "sharpen", 2)
        before = len(jit.reports())
        with Scope(jit.pid) as inner:
            jit.run("realize", "sharpen", 3, 100)
    peaks = []
    for scope, since in [(outer, 0), (inner, before)]:
        stats, own = scope.stats(), jit.profile(since)
        assert_profile(stats.json, jit, since)
        whole, wave = stats.pipeline("sharpen"), stats.func("wave", "sharpen")
        runs = own["sharpen", None]["runs"]
        for ours, theirs in [(whole, own["sharpen", None]), (wave, own["sharpen", wave.name])]:
            assert (ours.runs, ours.num_allocs) == (runs, theirs["num_allocs"])
            assert ours.memory_peak == theirs["memory_peak"]
            assert ours.time_ns / 1e6 == pytest.approx(theirs["ms"], abs=0.0011 * ours.runs)
        assert (whole.calls, whole.total_ns) == (whole.runs, whole.time_ns)
        peaks.append(wave.memory_peak)
    assert peaks[0] > 3 * peaks[1] and wave.memory_total == 3 * peaks[1]
    with pytest.raises(KeyError, match="there are: sharpen"):
        stats.pipeline("blur")


def test_a_jit_pipeline_without_the_profile_says_what_it_needs(jit):
    jit.run("define", "plain")
    with Scope(jit.pid) as scope:
        jit.run("realize", "plain", 1)
    for look_up in (scope.stats().pipeline, scope.stats().func):
        with pytest.raises(KeyError, match="target feature profile"):
            look_up("plain")


@on_wheels
def test_a_scope_takes_halides_own_objects(jit):
    answer = jit.run("scoped")
    by_func, by_pipeline, func = answer["found"]
    assert "$" in answer["func"] and func["name"] == answer["func"] and answer["refused"] == 4
    assert by_func == by_pipeline and func["pipeline"] == by_func["name"]
    assert by_func["runs"] == jit.profile()[by_func["name"], None]["runs"] == 3


@on_wheels
def test_threads_in_use_are_halides_own(build):
    with Talkative(build("host-profile"), env={"TERM": "dumb", "HL_NUM_THREADS": "3"}) as host:
        with Scope(host.pid) as scope:
            host.run("tall", 10)  # Halide omits an average of just 1
            host.run("reset", 0)
        (own,) = re.findall(r"average threads used: (\S+)", host.reports())
    assert scope.stats().pipeline("parallel").active_threads == pytest.approx(float(own), abs=1e-3)
    assert re.search(rf"^parallel +10 .* {float(own):.2f}$", scope.report(), re.M)


def test_a_scope_has_an_unprofiled_pipeline_with_its_own_peak(host):
    own = [own_heap(host, "serial", 2), own_heap(host, "small", 3)]
    with Scope(host.pid) as outer:
        host.run("serial", 2)
        with Scope(host.pid) as inner:
            host.run("small", 3)
    whole, part = (scope.stats().pipeline("serial") for scope in (outer, inner))
    assert isinstance(part, Row) and (part.calls, part.runs, whole.runs) == (3, 3, 5)
    assert [part.num_allocs, part.memory_total, part.memory_peak] == [own[1][key] for key in HEAP]
    assert whole.memory_peak == own[0]["peak_bytes"] > part.memory_peak


def small_profile(host):
    """Halide's own figures for three small runs alone."""
    host.run("small", 3)
    host.run("reset", 0)
    return host.profile()["serial", None]


@pytest.mark.parametrize("nested", [False, True])
def test_a_scope_leaves_out_earlier_profiled_runs_and_their_peak(profiled_host, nested, request):
    own = small_profile(profiled_host)
    with Scope(profiled_host.pid) if nested else contextlib.nullcontext():
        profiled_host.run("serial", 2)
        with Scope(profiled_host.pid) as scope:
            profiled_host.run("small", 3)
    ours = scope.stats().pipeline("serial")
    assert (ours.calls, ours.runs, ours.num_allocs) == (3, 3, own["num_allocs"])
    shows_each_run = "dist-packages" not in request.node.name
    assert ours.memory_peak == (own["memory_peak"] if shows_each_run else None)


@on_wheels
def test_skipped_runs_leave_neither_sums_nor_peaks(profiled_host):
    own = small_profile(profiled_host)
    own_peak = own_heap(profiled_host, "small", 1)["peak_bytes"]
    with Tracer(profiled_host.pid, "--skip", 2) as tracer:
        with tracer.stopped():  # so that it learns of the second run's end only after the fifth
            profiled_host.run("serial", 2)
            profiled_host.run("small", 3)
        report = tracer.report()
    ours = report["halide_profile"][0]
    keys = "runs", "num_allocs", "memory_peak"
    assert [ours[key] for key in keys] == [own[key] for key in keys]
    assert heap_of(report, "serial")["peak_bytes"] == own_peak


@pytest.mark.parametrize("target", ["host", "host-profile"])
def test_c_has_what_python_has(build, target, tmp_path):
    library = [f"-I{ROOT}/user", f"-L{ROOT}/build", f"-Wl,-rpath,{ROOT}/build", "-lexecprof"]
    program = compile_workload("cc", "scope_halide.c", tmp_path / "scope", *library)
    with (
        Talkative(build(target), env={"TERM": "dumb"}) as host,
        Target(program, host.pid) as reader,
    ):
        host.run("serial", 4)
        whole, wave, report = reader.run("serial", "wave")
    stats = Stats._from_json(report)
    assert whole == [getattr(stats.pipeline("serial"), key) for key in FIGURES]
    assert (whole[0], whole[2]) == (4, 20)
    if target == "host":
        assert wave is None
    else:
        assert wave == [getattr(stats.func("wave"), key) for key in FIGURES]

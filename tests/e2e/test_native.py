"""--native, on the code of two compilers."""

import os
import shutil

import pytest

from harness import (
    Target,
    Tracer,
    assert_fails,
    code_of,
    compile_many,
    compile_workload,
    execprof,
    repeated,
    trace,
    trace_command,
    wait_until,
)

BUILDS = {
    "gcc-O2": ["g++", "-O2", "-fcf-protection"],
    "gcc-O0-nopie": ["g++", "-O0", "-no-pie", "-fno-pie"],
    "clang-O2": ["clang++", "-O2"],
    "gcc-O2-static-unwinder": ["g++", "-O2", "-static-libstdc++", "-static-libgcc"],
}


@pytest.fixture(scope="module", params=BUILDS)
def program(request, tmp_path_factory):
    compiler, *flags = BUILDS[request.param]
    output = tmp_path_factory.mktemp("native") / "native"
    return compile_workload(compiler, "native.cpp", output, "-pthread", *flags)


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    output = tmp_path_factory.mktemp("plugin") / "libplugin.so.1"
    return compile_workload("cc", "plugin.c", output, "-O2", "-shared", "-fPIC")


@pytest.fixture
def native(program, plugin):
    with Target(program, env=os.environ | {"PLUGIN": str(plugin)}) as started:
        yield started


def natives(*names):
    return repeated("--native", *names)


def test_each_shape_is_counted_and_keeps_its_result(native):
    shapes = [
        "straight",
        "branches",
        "has_locals",
        "loops_to_start",
        "loops_after_start",
        "reads_return_address",
        "switches",
    ]
    untraced = [native.run(shape, 600)["sum"] for shape in shapes]
    with Tracer(native.pid, *natives(*shapes, "only_returns")) as tracer:
        assert [native.run(shape, 600)["sum"] for shape in shapes] == untraced
        native.run("only_returns", 600)
        report = tracer.report()
    report.assert_exact()
    assert report.calls() == dict.fromkeys([*shapes, "only_returns"], 600)
    assert report["health"]["incomplete_calls"] == 0


@pytest.mark.parametrize(
    ("request_name", "functions"),
    [
        ("sleeps", {"sleeps": 20}),
        ("jumps_to_sleeps", {"jumps_to_sleeps": 20}),
        ("jumps_to_sleeps", {"jumps_to_sleeps": 20, "sleeps": 20}),
        ("call_deep", {"recurses": 2000}),
        ("catches", {"catches": 20, "is_thrown_through": 20, "throws": 20}),
    ],
    ids=["plain", "tail-call", "both-ends-of-a-tail-call", "recursion", "exceptions"],
)
def test_totals_lie_between_the_workloads_clocks(native, request_name, functions):
    clocks, report = trace(native, natives(*functions), request_name, 20)
    report.assert_exact()
    assert report.calls() == functions
    for name in functions:
        assert clocks["inside"] <= report.row(name)["total_ns"] <= clocks["outside"], name
    assert report["health"]["incomplete_calls"] == 0


def test_a_jump_into_another_file_is_counted_and_marked(native):
    with Tracer(native.pid, *natives("jumps_to_libc", "jumps_if_odd")) as tracer:
        native.run("jumps_to_libc", 10)
        native.run("jumps_if_odd", 10)
        report = tracer.report()
    assert report.calls() == {"jumps_to_libc": 10, "jumps_if_odd": 10}
    assert {row["coverage"] for row in report.rows} == {"tail-call"}
    trace(native, natives("jumps_if_odd"), "jumps_if_odd", 1)[1].assert_exact()


def test_cxx_names(native):
    signature = "model::Layer::forward(double) const"
    for patterns, expected in [
        (["model::Layer::*"], {"model::Layer::forward": 30, "model::Layer::name": 10}),
        ([signature], {signature: 10}),
        (["_ZNK5model5Layer7forwardEl"], {"_ZNK5model5Layer7forwardEl": 20}),
        (["native:*::forward=layer"], {"layer": 30}),
    ]:
        assert trace(native, natives(*patterns), "call_layer", 10)[1].calls() == expected


def test_a_function_of_a_library_and_all_threads(native):
    with Tracer(native.pid, *natives("libc:usleep", "branches")) as tracer:
        clocks = native.run("sleeps", 10)
        native.run("call_threads", 1)
        report = tracer.report()
    assert report.calls() == {"usleep": 10, "branches": 2000}
    assert 10_000_000 <= report.row("usleep")["total_ns"] <= clocks["inside"]


def test_longjmp_is_never_timed_wrongly(native):
    _, report = trace(native, natives("leaps"), "call_leaps", 11)
    assert report.calls() == {"leaps": 6}
    assert report.row("leaps")["coverage"] == "unpaired"
    assert report["health"]["incomplete_calls"] == 5


def test_switched_stacks_harm_nothing(native):
    patterns = natives("switches_stack", "branches", "libc:swapcontext")
    answer, report = trace(native, patterns, "call_fiber", 10)
    assert answer["sum"] == 45
    assert report.calls()["branches"] == 10
    assert report.row("switches_stack")["coverage"] == "unpaired"


def test_a_call_under_way_at_the_attach(native):
    assert native.run("pauses", 1) == "paused"
    _, report = trace(native, natives("pauses"), "go")
    row = report.row("pauses")
    assert (row["calls"], row["open_calls"]) == (0, 1)
    assert 0 < row["open_ns"] < report["duration_ns"]


def has_breakpoints(pid, path):
    with open(f"/proc/{pid}/maps") as maps, open(f"/proc/{pid}/mem", "rb", 0) as memory:
        fields = next(line.split() for line in maps if "r-xp" in line and str(path) in line)
        start, end = (int(address, 16) for address in fields[0].split("-"))
        offset = int(fields[2], 16)
        memory.seek(start)
        return memory.read(end - start) != path.read_bytes()[offset : offset + end - start]


def test_a_library_loaded_later_is_picked_up_and_marked(native, plugin):
    with Tracer(native.pid, *natives("libplugin:plugin_step")) as tracer:
        native.run("call_plugin", 1)
        wait_until(lambda: has_breakpoints(native.pid, plugin))
        native.run("sleeps", 300)
        native.run("call_plugin", 50)
        report = tracer.report()
    assert "libplugin.so.1 was loaded while tracing" in report["notes"][-1]
    row = report.row("plugin_step")
    assert (row["calls"], row["coverage"]) in [(50, "late"), (51, "late")]


def test_a_library_named_by_path_is_exact_from_its_first_call(native, plugin):
    _, report = trace(native, natives(f"{plugin}:plugin_step"), "call_plugin", 50)
    report.assert_exact()
    assert report.calls() == {"plugin_step": 50}


def test_a_command_and_its_libraries_from_the_first_instruction(program, tmp_path):
    report = trace_command(tmp_path, natives("main", "usleep", "execve"), program, "sleeps", 3)
    report.assert_exact()
    assert report.calls() == {"main": 1, "usleep": 3}


def test_a_program_that_was_replaced_on_disk(program, tmp_path):
    with Target(shutil.copy(program, tmp_path / "server")) as target:
        os.unlink(tmp_path / "server")
        shutil.copy("/bin/true", tmp_path / "server")
        assert trace(target, natives("server:sleeps"), "sleeps", 3)[1].calls() == {"sleeps": 3}


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("holds_data", "could not be decoded"),
        ("libc:memcpy", None),
        ("libc:strlen", "only chooses an implementation"),
        ("sleps", "did you mean sleeps"),
        ("model::Layer::froward", "did you mean model::Layer::forward"),
        ("Layer::forward", "did you mean model::Layer::forward"),
        ("qqqqqqqq", "check the name with nm"),
    ],
)
def test_what_cannot_be_traced_is_explained(native, pattern, expected):
    result = execprof("-p", native.pid, "--native", pattern, "-d", 0.01)
    if expected:
        assert (result.returncode, result.stdout) == (1, "")
        assert expected in result.stderr
    else:  # libc keeps an old memcpy beside the one that is chosen at load time
        assert "partial" in result.stdout


def test_two_segments_of_code_at_different_offsets(tmp_path):
    flags = ["-O2", "-pthread", "-Wl,--section-start=.far=0x900000"]
    program = compile_workload("cc", "plain.c", tmp_path / "plain", *flags)
    with Target(program) as target:
        assert len(code_of(target.pid, lambda name: name == "plain")) == 2
        answer, report = trace(target, natives("*_step"), 100)
    report.assert_exact()
    assert (answer, report.calls()) == (3 * 5050, {"near_step": 100, "far_step": 100})


def test_two_thousand_functions_and_more_than_the_limit(tmp_path):
    with Target(compile_many(tmp_path, 10_001)) as target:
        pristine = code_of(target.pid)
        _, report = trace(target, natives("many_0[01]*"), 3)
        assert code_of(target.pid) == pristine
        assert_fails(execprof("-p", target.pid, *natives("many_*")), "more than 10000", "narrower")
    report.assert_exact()
    assert report.calls() == {f"many_{number:05}": 3 for number in range(2000)}


def test_calls_counted_and_calls_lost_are_the_calls_made(native):
    """The second storm has no event after it."""
    with Tracer(native.pid, *natives("straight", "recurses")) as tracer:
        for request in (("call_deep", 900), ("straight", 100_001)):
            with tracer.stopped():
                native.run(*request)
        report = tracer.report()
    assert sum(report.calls().values()) + report["health"]["lost_calls"] == 90_000 + 100_001
    assert set(report.marked().values()) == {"lossy"}


def test_rust_goes_by_its_demangled_names(tmp_path):
    symbols = [
        "_ZN44_$LT$app..Bpe$u20$as$u20$app..part..Tool$GT$3run17h0123456789abcdefE.llvm.7",
        "_RNvNtCs1234_3app6models6encode",
        "_RNvNtCs5678_4core3fmt5writeCs1234_3app",
    ]
    source = "".join(
        f'void f{n}(void) __asm__("{symbol}"); void f{n}(void) {{}}\n'
        for n, symbol in enumerate(symbols)
    )
    (tmp_path / "app.c").write_text(source + "int main(void) { f0(); f1(); f2(); }")
    program = compile_workload("cc", tmp_path / "app.c", tmp_path / "app")
    report = trace_command(tmp_path, repeated("--native", "app::models::*", "app:*app*"), program)
    assert report.calls() == dict.fromkeys(
        ["<app::Bpe as app::part::Tool>::run", "app::models::encode", "core::fmt::write"], 1
    )

"""What a report says under CUDA, and whether it is of use. The GPU is the stand-in."""

import re
import shutil

import pytest

from harness import (
    WORKLOADS,
    Tracer,
    code_of,
    compile_workload,
    execprof,
    trace,
    trace_command,
    wait_until,
)
from stand_in import (
    NATIVE,
    NATIVE_ROWS,
    POSTPROCESS,
    PYTHON,
    PYTHON_ROWS,
    SCHEDULER,
    TEXT_ENCODER,
    UNET,
    VAE,
    assert_bounds_hold,
    assert_counts_equal,
    generation,
    script,
    stage,
    truth_of,
)

PIPELINE = WORKLOADS / "gpu_pipeline.py"
TEN_MS = "launch_even 0 100 100"


def near(books, number):
    """Within 10% of the stage's truth, besides what the stand-in's syncs were late by."""
    truth = truth_of(books, number)
    return pytest.approx(truth, abs=0.1 * truth + books["lateness_ns"])


def assert_within_error(report, books, names):
    """For each stage that ran. A sync that the stand-in knows to have been late moves them all."""
    for name, stage_books in zip(names, books["stages"], strict=False):
        if stage_books["counts"]["calls"]:
            settled, (inside, outside) = report.row(name)["settled"], stage_books["settled"]
            error = settled["error_ns"] + books["lateness_ns"]
            assert inside - error <= settled["estimate_ns"] <= outside + error, (name, settled)


def suggests_blocking(report):
    return any("--blocking" in note for note in report["notes"])


def test_a_stage_that_a_sync_sets_apart(stand_in):
    calls = [
        script(stage(0, TEN_MS), "sync"),
        script(stage(1, "launch 3 400 100"), "sync_stream 3"),
        script(stage(2, TEN_MS), "record 0 0", "sync_event 0"),
        script(*[stage(3, TEN_MS)] * 3, "sync"),
        stage(4, TEN_MS, "sync"),
        script(stage(5, "launch 3 100 200"), "record 3 0", "await 0 0", "sync_stream 0"),
    ]
    with stand_in.native() as target:
        books, report = trace(target, NATIVE, script("sync", *calls * 5))
    assert_bounds_hold(report, books, NATIVE_ROWS)
    for number in range(len(calls)):
        row = report.row(NATIVE_ROWS[number])
        settled = row["settled"]
        assert [settled["low_ns"], settled["high_ns"]] == [near(books, number)] * 2, number
        assert settled["estimate_ns"] == near(books, number)
        assert row["bound_by"] == "gpu"
    assert report.row("stage_04")["settled"]["status"] == "exact"
    assert report["groups"] == []


@pytest.mark.parametrize("fetch", ["fetch", "fetch_pinned"])
def test_a_stage_followed_by_item_has_an_estimate(stand_in, any_python, fetch):
    step = script(stage(UNET, TEN_MS), stage(SCHEDULER, f"{fetch} 0 4"))
    with stand_in.python(any_python) as target:
        books, report = trace(target, PYTHON, script("sync", *[step] * 20))
    assert_bounds_hold(report, books, PYTHON_ROWS)
    unet, scheduler = report.row("component/unet"), report.row("scheduler.step")
    assert unet["settled"]["estimate_ns"] == near(books, UNET)
    assert unet["settled"]["status"] == "unresolved", "that the copy is quick is only assumed"
    assert unet["bound_by"] == "gpu" != scheduler["bound_by"]
    assert scheduler["cuda_wait_ns"] > 10 * unet["cuda_wait_ns"]


@pytest.mark.parametrize(
    ("depth", "batch", "decode_us"),
    [(1024, 1, 100), (512, 128, 100), (2048, 1, 100), (1024, 256, 2000)],
)
def test_a_denoiser_that_fills_the_queue(stand_in, any_python, depth, batch, decode_us):
    request = script("sync", generation(20, 2500, 25, decode=f"launch 0 200 {decode_us}"))
    with stand_in.python(any_python, STAND_IN_DEPTH=depth, STAND_IN_BATCH=batch) as target:
        books, report = trace(target, PYTHON, request)
    assert_counts_equal(report, books, PYTHON_ROWS)
    assert_bounds_hold(report, books, PYTHON_ROWS)
    unet = report["components"][0]
    assert (unet["name"], unet["bound_by"]) == ("component/unet", "gpu")
    assert unet["settled"]["estimate_ns"] == pytest.approx(truth_of(books, UNET), rel=0.1)
    assert 0.8 * books["stages"][UNET]["blocked_ns"] < unet["cuda_wait_ns"] < unet["total_ns"]
    if decode_us > 100:
        assert report.row("component/vae.decode")["settled"]["estimate_ns"] == near(books, VAE)


def test_a_queue_that_runs_empty_between_steps(stand_in):
    step = script(stage(0, "launch 0 2500 20"), stage(1, "host 40000"))
    with stand_in.native() as target:
        books, report = trace(target, NATIVE, script("sync", *[step] * 10, "sync"))
    assert_within_error(report, books, NATIVE_ROWS)


def test_stages_that_share_a_sync_are_a_group(stand_in, any_python):
    graph = "capture 5;launch_even 5 10 500;end_capture 5"
    steps = [stage(UNET, "replay 0")] * 20
    request = [
        graph,
        "sync",
        *steps,
        stage(VAE, "launch 0 600 20"),
        stage(POSTPROCESS, "fetch 0 64"),
    ]
    with stand_in.python(any_python) as target:
        books, report = trace(target, PYTHON, script(*request))
    assert_bounds_hold(report, books, PYTHON_ROWS)
    (group,) = report["groups"]
    members = {member["name"]: member["launches"] for member in group["members"]}
    assert members == {PYTHON_ROWS[VAE]: 600, PYTHON_ROWS[UNET]: 20, PYTHON_ROWS[POSTPROCESS]: 0}
    together = sum(truth_of(books, number) for number in (UNET, VAE, POSTPROCESS))
    assert (group["count"], group["total_ns"]) == (1, pytest.approx(together, rel=0.1))
    assert {report.row(name)["settled"]["status"] for name in members} == {"unresolved"}
    assert_within_error(report, books, PYTHON_ROWS)
    assert report["components"][0]["name"] == "component/unet"
    assert report.row("E2E execute")["launches"] == 620, "those that were captured did not run"
    assert suggests_blocking(report)


def test_the_text_leads_to_the_stage_that_caused_the_work(stand_in):
    request = script("sync", stage(1, "launch_even 0 200 2000"), stage(0, "host 100", "sync"))
    with stand_in.native() as target, Tracer(target.pid, *NATIVE, report_format="text") as tracer:
        target.run(request)
        text = tracer.text()
    assert re.search(
        r"^name +calls +total +avg +settled .*\nstage_01 +1 .* ~\d+\.\d{3} ", text, re.M
    )
    assert re.search(
        r"^Sync sites \(ms\)\nplace .*\n.* act +cuCtxSynchronize_v2 +stage_00$", text, re.M
    )


@pytest.mark.parametrize(
    ("once", "each_step", "bounded"),
    [("fill 4 8", "host 1", True), ("move 4 8", "host 1", False), ("host 1", "send 64", False)],
)
def test_a_stream_that_is_never_waited_for(stand_in, once, each_step, bounded):
    """cuDNN starts with such a fill."""
    step = script(each_step, stage(1, "launch_even 3 100 100"), stage(0, "fetch 3 4"))
    with stand_in.native() as target:
        books, report = trace(target, NATIVE, script("sync", once, *[step] * 20))
    assert_bounds_hold(report, books, NATIVE_ROWS)
    first = report["methods"][0]
    assert (first["name"], first["settled"]["high_ns"] is not None) == ("stage_01", bounded)
    assert first["settled"]["estimate_ns"] == near(books, 1)


def test_a_wait_after_a_request_is_the_requests_time(stand_in):
    with stand_in.native() as target:
        books, report = trace(
            target, ["--native", "stage_00"], script(*["sync", stage(0, TEN_MS)] * 9, "sync")
        )
    assert report["summary"]["settled_total_ns"] == near(books, 0)


def test_work_that_nothing_has_waited_for_has_no_estimate(stand_in, any_python):
    with stand_in.python(any_python) as target:
        _, report = trace(target, PYTHON, script("sync", stage(UNET, TEN_MS)))
    settled = report.row("component/unet")["settled"]
    assert settled["estimate_ns"] is settled["error_ns"] is None
    assert report["summary"]["framework_tax"] is None
    assert {kernel["estimate_ns"] for kernel in report["kernels"]} == {None}


def test_slow_launches_into_an_empty_queue_are_no_wait(stand_in):
    """A kernel is loaded at its first launch, and a large graph is always slow to launch."""
    graphs = script(*["stall 1500", "replay 0"] * 200)
    stages = [stage(0, "stall 50000", "launch_even 0 1 10"), stage(1, graphs)]
    with stand_in.native() as target:
        target.run("capture 5;launch_even 5 1 10;end_capture 5")
        _, report = trace(target, NATIVE, script("sync", *stages, "sync"))
    for name in NATIVE_ROWS[:2]:
        assert report.row(name)["cuda_wait_ns"] < 0.1 * report.row(name)["total_ns"]
        assert report.row(name)["bound_by"] != "gpu"


def test_kernels_by_name_and_stage(stand_in):
    """A kernel that was looked up before the attach goes by the function that launches it."""
    request = script("sync", stage(0, TEN_MS), "sync", stage(1, "launch_even 0 1 30000"), "sync")
    with stand_in.native() as target:
        (books, named), (_, unnamed) = (trace(target, NATIVE, request) for _ in range(2))
    for number, launches in enumerate([100, 1]):
        kernels = [kernel for kernel in named["kernels"] if kernel["stage"] == NATIVE_ROWS[number]]
        assert sum(kernel["launches"] for kernel in kernels) == launches
        assert all(kernel["name"].startswith("kernel_") for kernel in kernels)
    assert kernels[0]["estimate_ns"] == near(books, 1)
    assert len(named["kernels"]) > 4
    assert {(k["name"], k["launcher"], k["stage"], k["launches"]) for k in unnamed["kernels"]} == {
        (None, "launch", "stage_00", 100),
        (None, "launch", "stage_01", 1),
    }


def test_batches_of_copies_and_the_old_form_of_capture(stand_in):
    capture = "capture_of_old 5;launch 5 9 10;end_capture 5"
    with stand_in.native() as target:
        _, report = trace(target, NATIVE, stage(0, "batch 3 1000 7", capture, "sync"))
    row = report.row("stage_00")
    assert (row["bytes_undirected"], row["launches"]) == (7000, 0)


def test_a_warm_up_and_a_pending_call_leave_the_estimate(stand_in):
    call = stage(0, "launch_even 0 100 300")
    calls = [stage(0, "host 300000"), *[script(call, "sync")] * 30, call]
    with stand_in.native() as target:
        books, report = trace(target, NATIVE, script("sync", *calls))
    assert report.row("stage_00")["settled"]["estimate_ns"] == near(books, 0)


@pytest.mark.parametrize("still_open", [False, True])
def test_pending_calls_count_in_the_tree_and_the_total(stand_in, any_python, still_open):
    steps = script(*[stage(UNET, "launch_even 0 100 1000")] * 3)
    with stand_in.python(any_python) as target, Tracer(target.pid, *PYTHON) as tracer:
        books = target.run(script("sync", steps, stage(POSTPROCESS, "fetch 0 4")))
        target.run(script(steps, *["pause"] * still_open))
        report = tracer.report()
    unet, summary = report.row("component/unet"), report["summary"]
    estimate = unet["settled"]["estimate_ns"]
    assert (unet["calls"], estimate) == (6, pytest.approx(2 * truth_of(books, UNET), rel=0.1))
    (branch,) = (each for each in report["tree"] if each["name"] == "component/unet")
    assert branch["settled_ns"] == summary["settled_ops_ns"] == pytest.approx(estimate)
    assert summary["settled_total_ns"] >= estimate
    assert summary["framework_tax"] <= summary["tax_uncertainty"]


def test_the_first_stage_after_the_attach_has_an_estimate(stand_in):
    with stand_in.native() as target:
        books, report = trace(target, NATIVE, stage(0, TEN_MS, TEN_MS, "sync"))
    settled = report.row("stage_00")["settled"]
    assert (settled["status"], settled["estimate_ns"]) == ("unresolved", near(books, 0))


def test_an_alias_and_a_tail_call_are_one_operation(any_target, tmp_path):
    library = compile_workload("cc", "cuda_aliases.c", tmp_path / "libgpu.so", "-shared", "-fPIC")
    any_target.run("load", library)
    symbols = ["cudaStreamSynchronize", "cuStreamSynchronize", "cuStreamSynchronize_ptsz"]
    _, report = trace(any_target, [], "call_with_zeros", 5, *symbols)
    report.assert_exact()
    assert report.calls() == {"cudaStreamSynchronize": 5, "cuStreamSynchronize": 10}


def test_verdicts(stand_in):
    slow_host = script(*["launch_even 0 1 10", "host 3000"] * 10)
    request = ["sync", stage(0, slow_host), "sync", stage(1, "host 1000"), stage(2, TEN_MS)]
    with stand_in.native() as target:
        _, report = trace(target, NATIVE, script(*request, stage(3, "sync")))
    verdicts = [report.row(name)["bound_by"] for name in NATIVE_ROWS[:4]]
    assert verdicts == ["host", "host", "gpu", "unknown"]
    # A sync that has to wait for a processor leaves its row unresolved.
    unresolved = any(row["settled"]["status"] == "unresolved" for row in report["methods"])
    assert suggests_blocking(report) == unresolved


def line_of(remark):
    lines = PIPELINE.read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(remark))


def test_sync_sites_find_a_stray_item(stand_in, python):
    """With no rows asked for, and so with no probe in the interpreter."""
    step = script(stage(UNET, "launch_even 0 10 500", "move 0 64"), "fetch 0 4")
    with stand_in.python(python) as target:
        _, report = trace(target, [], script(*[step] * 20) + "|" + stage(VAE, "sync_stream 3"))
    assert {site["file"] for site in report["sync_sites"]} == {str(PIPELINE)}
    function = "Images.__call__" if python.minor > 10 else "__call__"
    sites = [(s["function"], s["line"], s["call"], s["calls"]) for s in report["sync_sites"]]
    assert sites[0] == (function, line_of("the pipeline's line"), "cuMemcpyDtoHAsync_v2", 20)
    assert set(sites[1:]) == {
        (function, line_of("the pipeline's line"), "cuStreamSynchronize", 20),
        ("stage", line_of("the stages' line"), "cuStreamSynchronize", 1),
    }
    assert report["sync_sites"][0]["wait_ns"] == report.row("cuMemcpyDtoHAsync_v2")["total_ns"]


@pytest.mark.parametrize("trouble", ["pages_move", "threads_end"])
def test_a_site_is_found_whatever_goes_on(any_target, stand_in, trouble):
    any_target.run("load", stand_in.directory / "libcuda.so.1")
    _, report = trace(any_target, [], f"call_while_{trouble}", 10000, "cuCtxSynchronize_v2")
    sites = [(site["function"], site["calls"]) for site in report["sync_sites"]]
    assert sites == [("call_with_zeros", 10000)]


def test_a_site_in_pytorch_goes_to_its_caller(stand_in, python, tmp_path):
    package = tmp_path / "site-packages/torch"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("def synchronize(library):\n    library.act(b'sync')\n")
    padding = "\n" * 300 + "for _ in range(3):\n" + "    x = [1, 2][0]\n" * 200
    program = tmp_path / "site-packages/\x1b[2Jé.py"
    program.write_text(
        f"import ctypes, sys, time, torch\nlibrary = ctypes.CDLL(sys.argv[1])\n{padding}"
        "time.sleep(1)\ntorch.synchronize(\n\n\n\nlibrary)\ntime.sleep(0.5)\n"
    )
    (site,) = trace_command(tmp_path, [], python, program, stand_in.actions)["sync_sites"]
    assert (site["function"], site["line"]) == ("<module>", 505)
    assert site["file"].endswith("/\\x1b[2Jé.py")


def test_a_native_site_is_the_caller_of_the_runtime(stand_in):
    with stand_in.native() as target:
        _, report = trace(target, NATIVE, stage(7, TEN_MS, "fetch 0 4"))
    site = report["sync_sites"][0]
    assert (site["function"], site["file"], site["line"]) == ("fetch", str(stand_in.actions), None)
    assert (site["call"], site["stage"]) == ("cuMemcpyDtoHAsync_v2", "stage_07")


def test_blocking_gives_each_stage_its_own_time(stand_in, tmp_path):
    request = script(stage(0, TEN_MS, TEN_MS), stage(1, TEN_MS), stage(2, "fetch 0 4"))
    report = trace_command(tmp_path, NATIVE, stand_in.program, request)
    assert suggests_blocking(report) and not report["target"]["launch_blocking"]
    report = trace_command(tmp_path, ["--blocking", *NATIVE], stand_in.program, request)
    assert not suggests_blocking(report) and report["target"]["launch_blocking"]
    assert {row["settled"]["status"] for row in report["methods"]} == {"exact"}
    for name, kernels_ns in (("stage_00", 20_000_000), ("stage_01", 10_000_000)):
        row = report.row(name)
        assert kernels_ns <= row["cuda_wait_ns"] <= row["settled"]["low_ns"] == row["total_ns"]


def test_a_target_that_already_blocks_is_recognised(stand_in, any_python):
    with stand_in.python(any_python, CUDA_LAUNCH_BLOCKING=1) as target:
        books, report = trace(target, PYTHON, generation(3, 50, 100))
    assert_bounds_hold(report, books, PYTHON_ROWS)
    assert report["target"]["launch_blocking"]
    assert {report.row(name)["settled"]["status"] for name in PYTHON_ROWS} == {"exact"}
    assert any("CUDA_LAUNCH_BLOCKING=1" in note for note in report["notes"])


@pytest.mark.parametrize("when", ["in time", "too late"])
def test_a_target_that_sets_blocking_itself(stand_in, python, when):
    request = script(
        stage(UNET, TEN_MS, TEN_MS), stage(VAE, TEN_MS), stage(POSTPROCESS, "fetch 0 4")
    )
    with stand_in.python(python, SETS_BLOCKING=when) as target:
        books, report = trace(target, PYTHON, script("sync", request))
    assert_bounds_hold(report, books, PYTHON_ROWS)
    assert report["target"]["launch_blocking"] == (when == "in time") != suggests_blocking(report)
    assert_within_error(report, books, PYTHON_ROWS)
    if when == "in time":
        assert report.row("component/unet")["settled"]["estimate_ns"] == near(books, UNET)


def test_blocking_cannot_be_forced_on_a_running_process():
    result = execprof("--blocking", "-p", 1)
    assert result.returncode == 2 and "--blocking needs -- COMMAND" in result.stderr


def test_a_flood_of_launches_points_to_the_cheaper_way(stand_in):
    with stand_in.native() as target:
        _, report = trace(target, [], "launch_even 0 50000 0")
    assert any("--cuda waits" in note for note in report["notes"])


def test_waits_alone(stand_in):
    with stand_in.native() as target:
        _, report = trace(target, ["--cuda", "waits", *NATIVE], stage(0, TEN_MS, "sync"))
    assert report.calls() == {"stage_00": 1, "cuCtxSynchronize_v2": 1}
    assert report.row("stage_00")["settled"] is None
    assert any("--cuda all" in note for note in report["notes"])


def test_each_operation_counts_once_on_the_lowest_layer(stand_in, runtime_stand_in, tmp_path):
    for libraries, names in (
        (stand_in, ["cuLaunchKernel", "cuLaunchKernelEx", "cuCtxSynchronize_v2"]),
        (runtime_stand_in, ["cudaLaunchKernel", "cudaLaunchKernelExC", "cudaDeviceSynchronize"]),
    ):
        calls = dict(zip(names, [7, 1, 1], strict=True))
        with libraries.native() as target:
            target.run("launch 0 8 1")  # which looks the kernels up
            assert trace(target, [], "launch 0 8 1;sync")[1].calls() == calls
        started = trace_command(tmp_path, [], libraries.program, "launch 0 8 1;sync")
        assert {k: n for k, n in started.calls().items() if not re.search("Alloc|Get", k)} == calls


def test_libraries_that_are_loaded_after_the_attach(stand_in, any_python):
    """What ran just as they came may have gone unseen, and says so. The rest has bounds."""
    with stand_in.python(any_python, loaded=False) as target, Tracer(target.pid, *PYTHON) as tracer:
        early = target.run(script(stage(TEXT_ENCODER, "launch_even 0 1 50000"), "host 1000000"))
        books = target.run(script("sync", stage(UNET, TEN_MS), "sync"))
        report = tracer.report()
    assert_bounds_hold(report, early, PYTHON_ROWS)
    assert_bounds_hold(report, books, PYTHON_ROWS)
    assert_counts_equal(report, books, PYTHON_ROWS)
    assert report.row("component/unet")["settled"]["high_ns"] is not None
    assert {row["coverage"] for row in report["cuda"]} == {"late"}


def test_a_command_that_loads_the_driver_by_name_misses_nothing(stand_in, any_python, tmp_path):
    request = script(stage(UNET, TEN_MS), "sync")
    options = {"prefix": ["env", f"LD_LIBRARY_PATH={stand_in.directory}"]}
    argv = [any_python, PIPELINE, stand_in.actions, request]
    report = trace_command(tmp_path, PYTHON, *argv, **options)
    assert report.row("component/unet")["launches"] == 100
    assert report.row("component/unet")["settled"]["high_ns"] >= 10_000_000
    assert {row["coverage"] for row in report["cuda"]} == {"exact"}


def test_the_runtime_is_let_go_once_it_has_loaded_the_driver(
    any_target, stand_in, runtime_stand_in, tmp_path
):
    def runtime_code():
        return code_of(any_target.pid, lambda name: name == "libcudart.so")

    any_target.run("load", runtime_stand_in.directory / "libcudart.so")
    unprobed = runtime_code()
    with Tracer(any_target.pid) as tracer:
        any_target.run("call_with_zeros", 2, "cudaDeviceSynchronize")
        assert runtime_code() != unprobed
        any_target.run("load", shutil.copy(stand_in.directory / "libcuda.so.1", tmp_path))
        wait_until(lambda: runtime_code() == unprobed)
        any_target.run("call_with_zeros", 3, "cuCtxSynchronize_v2")
        assert tracer.report().calls() == {"cudaDeviceSynchronize": 2, "cuCtxSynchronize_v2": 3}

"""The preset on real diffusers pipelines, from the PID alone."""

import os
import re
import sys

import pytest

from harness import ROOT, WORKLOADS, Target, Tracer, execprof, is_callee, trace, trace_command

SD = "StableDiffusionPipeline"
# From make test-runtimes: other interpreters, each perhaps with a path to another diffusers.
SERVERS = [value for name, value in os.environ.items() if name.startswith("PIPELINES_ON_")]
SERVERS = SERVERS or [sys.executable]
NEW_SERVERS = [server for server in SERVERS if "0.35" not in server] or [sys.executable]


def short_name(server):
    return re.sub(r"/\S*bpf/", "", server)


@pytest.fixture(scope="module", params=SERVERS, ids=short_name)
def server(request):
    python, _, path = request.param.partition(",")
    has_gil = "3.14t" not in python
    env = os.environ | {"PYTHONPATH": path, "PYTHON_GIL": str(int(has_gil))}
    with Target(python, WORKLOADS / "pipelines.py", env=env) as started:
        started.has_watchpoints = has_gil
        yield started


def assert_counts(report, truth, may_be_marked=()):
    report.assert_truthful(truth, may_be_marked)
    assert {name for name in report.marked() if not is_callee(name)} <= {*may_be_marked}
    assert {row["pipeline"] for row in report.rows if row["calls"]} == set(truth)
    assert {row["coverage"] for row in report["modules"]} == {"exact"}
    for pipeline in truth:
        assert report.stages(pipeline).keys() <= truth[pipeline].keys()


@pytest.mark.parametrize(
    ("scenario", "telling_rows"),
    [
        ("stable_diffusion", {"component/unet": 6, "scheduler.step": 6, "E2E execute": 2}),
        ("controlnet", {"component/controlnet": 3, "prepare_image": 1}),
        ("sdxl", {"component/text_encoder": 2, "component/text_encoder_2": 2}),
        ("wan", {"component/transformer": 6, "video_processor.postprocess_video": 1}),
        ("flux", {"component/transformer": 3, "component/text_encoder_2": 1}),
        ("sd3", {"component/text_encoder_3": 2, "component/transformer": 3}),
        ("two_controlnets", {"component/controlnet": 3, "prepare_image": 2}),
        ("from_pipe", {"E2E execute": 4, "component/vae.encode": 4}),
    ],
)
def test_every_row_has_the_workloads_own_count(server, scenario, telling_rows):
    truth = server.run("rehearse", scenario)
    assert telling_rows.items() <= next(iter(truth.values())).items()
    _, report = trace(server, [], scenario)
    assert_counts(report, truth)
    assert report["health"]["incomplete_calls"] == 0
    for pipeline, callees in server.run("rehearsed_callees").items():
        shown = callees.keys() & report.calls(pipeline).keys()
        report.assert_truthful({pipeline: {name: callees[name] for name in shown}}, shown)
        assert shown or scenario != "stable_diffusion"


@pytest.mark.usefixtures("priority")
def test_pipelines_of_two_classes_take_turns(server):
    """Each finds its slot unwatched, and `encode_prompt` starts before a watchpoint can move."""
    truth = server.run("rehearse", "two_pipelines")
    _, report = trace(server, [], "two_pipelines")
    assert_counts(report, truth, may_be_marked=["encode_prompt"])
    assert report.calls(SD)["component/unet"] == 12


def test_the_example_is_exact_from_start_to_end(server, engine):
    server.run("forget")
    truth = server.run("rehearse", "many_requests")
    _, report = trace(server, [], "many_requests")
    assert_counts(report, truth)
    report.assert_exact()
    assert report["health"]["engine"] == (engine if server.has_watchpoints else "uprobe")


@pytest.mark.parametrize("scenario", ["stable_diffusion", "two_controlnets", "flux"])
def test_every_module_has_the_count_of_its_hooks(server, scenario):
    server.run("forget")
    hooked = server.run("count_modules", scenario)
    _, report = trace(server, [], scenario)
    (pipeline,) = {row["pipeline"] for row in report["modules"]}
    assert report.module_calls(pipeline) == hooked
    assert "controlnet.nets.1" in hooked or scenario != "two_controlnets"


def test_what_users_do_to_a_pipeline_while_it_is_watched(server):
    server.run("forget")
    server.run("stable_diffusion")
    with Tracer(server.pid) as tracer:
        server.run("stable_diffusion")
        clocks = server.run("meddle")
        report = tracer.report()
    in_requests = {"E2E execute": 7, "scheduler.step": 21, "component/vae.decode": 9}
    by_hand = {"component/vae.decode": 2}
    report.assert_truthful({SD: in_requests, None: by_hand})
    encoder = report.row("component/text_encoder", pipeline=SD)
    assert encoder["total_ns"] >= clocks["hook"]["inside"] >= 2 * 50e6
    assert report["health"]["engine"] == ("watch" if server.has_watchpoints else "uprobe")


@pytest.mark.usefixtures("priority")
def test_the_tax_is_what_the_workload_measures(server):
    server.run("forget")
    server.run("stable_diffusion")
    tax, report = trace(server, [], "measure_tax")
    assert report["summary"]["framework_tax"] == pytest.approx(tax, abs=0.03)
    assert report["summary"]["coverage"] == "exact"


def test_a_bare_unet_gets_its_rows_cheaply(server):
    server.run("forget")
    server.run("bare_unet", 1)
    _, report = trace(server, [], "bare_unet", 40)
    calls = report.module_calls()
    assert calls["UNet2DConditionModel"] == calls["UNet2DConditionModel.mid_block"] == 40
    assert report["health"]["engine"] == "watch" and report["summary"]["requests"] == 40


def test_an_adapter_that_is_added_between_requests_loses_nothing(server):
    server.run("forget")
    server.run("stable_diffusion")
    with Tracer(server.pid) as tracer:
        server.run("stable_diffusion")
        server.run("work_between_requests")
        report = tracer.report()
    report.assert_truthful({SD: {"E2E execute": 2 + 12, "component/unet": 6 + 36}})
    assert "load_adapter" in [function["name"] for function in report["functions"]]


def test_two_pipelines_at_once(server):
    truth = server.run("rehearse", "stable_diffusion") | server.run("rehearse", "wan")
    assert_counts(trace(server, [], "in_threads")[1], truth)


def test_a_pipeline_built_after_the_attach(server):
    truth = server.run("rehearse", "controlnet")
    server.run("forget")
    assert_counts(trace(server, [], "controlnet")[1], truth)


def test_the_summary_adds_up(server):
    _, report = trace(server, [], "stable_diffusion")
    summary = report["summary"]
    assert summary["total_ns"] == report.row("E2E execute", pipeline=SD)["total_ns"]
    assert summary["total_ns"] == sum(row["self_ns"] for row in report.rows)
    assert summary["ops_ns"] == sum(row["total_ns"] for row in report["components"])
    assert summary["other_ns"] == summary["total_ns"] - summary["ops_ns"]
    assert summary["framework_tax"] == pytest.approx(summary["other_ns"] / summary["total_ns"])


def test_a_slow_offload_hook_is_inside_its_component(server):
    clocks, report = trace(server, [], "offloaded")
    for name in ("component/unet", "component/vae.decode"):
        row = report.row(name, pipeline=SD)
        assert row["calls"] == clocks[name]["calls"]
        assert row["min_ns"] >= 250_000_000
        assert clocks[name]["inside"] <= row["total_ns"] <= clocks["E2E execute"]["outside"]


def test_attaching_in_the_middle_of_a_request(server):
    server.run("forget")
    assert server.run("paused_request") == "paused"
    _, report = trace(server, [], "go")
    report.assert_exact()
    assert report.stages(SD) == {
        "component/unet": 2,
        "scheduler.step": 2,
        "component/vae.decode": 1,
        "image_processor.postprocess": 1,
        "maybe_free_model_hooks": 1,
    }
    request = report.row("E2E execute", pipeline=SD)
    assert request["open_calls"] == 1
    assert report["summary"]["total_ns"] == request["open_ns"] > report["summary"]["ops_ns"] > 0


def test_stages_called_outside_a_pipeline_call(server):
    server.run("stable_diffusion")
    _, report = trace(server, [], "stages_by_hand")
    expected = {"encode_prompt": 1, "component/text_encoder": 1, "component/vae.decode": 1}
    assert report.calls(None) == expected | {"tokenize": 2}  # with truncation, and without


@pytest.mark.parametrize("part", ["method", "module"])
def test_a_compiled_component_keeps_its_rows(server, part):
    server.run("forget")
    server.run("compiled", part)
    calls = trace(server, [], "compiled", part, 3)[1].calls(SD)
    assert (calls["component/vae.decode"], calls["component/text_encoder"]) == (3, 6)


def test_a_modular_pipeline(server):
    _, report = trace(server, [], "modular")
    assert report.stages("ModularPipeline") == {"E2E execute": 1, "component/denoiser": 3}
    assert report.calls("ModularPipeline")["block/Denoise"] == 1


@pytest.mark.parametrize("server", NEW_SERVERS, indirect=True, ids=short_name)
def test_flux_as_a_modular_pipeline(server):
    """Its blocks call more methods than there are watchpoints. diffusers 0.35 cannot build it."""
    server.run("forget")
    server.run("modular_flux", 1)
    made, report = trace(server, [], "modular_flux", 20)
    (pipeline,) = {row["pipeline"] for row in report.rows if row["calls"]}
    assert (made["component/transformer"], made["prepare_latents"]) == (80, 20)
    report.assert_truthful({pipeline: made}, may_be_marked=["prepare_latents", "scheduler.step"])
    assert report.calls(pipeline)["block/FluxLoopDenoiser"] == 80
    assert report["summary"]["coverage"] == "exact"


def test_a_lazy_re_export_and_a_function_that_cython_compiled(server):
    arguments = ["--py", "transformers:CLIPEncoderLayer.forward"]
    _, report = trace(server, arguments, "stable_diffusion")
    assert report.calls(SD)["CLIPEncoderLayer.forward"] == 4 * 12
    result = execprof("-p", server.pid, "--py", "numpy.random.mtrand:RandomState.rand")
    assert result.returncode == 1
    assert re.search(r"is compiled.*--native 'mtrand\.\S+\.so:\S*rand", result.stderr)


def test_named_functions_beside_the_preset(server):
    arguments = [
        "--py",
        f"diffusers:{SD}.check_inputs",
        "--native",
        "libtorch_cpu:at::native::group_norm",
    ]
    _, report = trace(server, arguments, "stable_diffusion")
    assert report.calls(SD)[f"{SD}.check_inputs"] == 2
    assert report.calls(SD)["component/unet"] == 6
    assert report.calls(SD)["at::native::group_norm"] == server.run("count_group_norms")


def test_an_idle_pipeline_shows_its_stages_and_says_so(server):
    server.run("forget")
    with Tracer(server.pid) as tracer:
        assert "no diffusers pipeline has been built" in tracer.report()["notes"][-1]
    server.run("stable_diffusion")
    with Tracer(server.pid) as tracer:
        report = tracer.report()
    assert "idle" in report["notes"][-1]
    assert report.row("component/unet", pipeline=SD)["calls"] == 0
    listed = [line.split() for line in execprof("-p", server.pid, "--list").stdout.splitlines()]
    assert ["component", "component/unet", SD] in listed
    assert ["method", "retrieve_timesteps", SD] in listed
    assert not any("component/safety_checker" in line for line in listed)


def test_a_command_that_imports_diffusers_and_ends(tmp_path):
    script = (
        f"import sys; sys.path.append('{ROOT}/examples'); import tiny_sd;"
        "tiny_sd.build()(**tiny_sd.REQUEST, num_inference_steps=4)"
    )
    report = trace_command(tmp_path, [], sys.executable, "-c", script)
    report.assert_exact()
    assert report.calls(SD)["component/unet"] == 4
    assert report.calls(SD)["E2E execute"] == 1


def test_doctor_finds_the_pipeline(server):
    assert re.search(
        r"^ok +frameworks +diffusers, with \d+ pipe",
        execprof("doctor", "-p", server.pid).stdout,
        re.M,
    )

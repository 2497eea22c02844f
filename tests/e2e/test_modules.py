"""nn.Modules of no framework, from the PID alone, against their own counts and clocks."""

import re
import sys

import pytest

from harness import WORKLOADS, Target, Tracer, breakpoints, trace, trace_command, wait_until

NETS = WORKLOADS / "nets.py"


@pytest.fixture
def nets(python):
    with Target(python, NETS) as started:
        started.run("build")
        yield started


@pytest.fixture
def any_nets(any_python):
    with Target(any_python, NETS) as started:
        started.run("build")
        yield started


@pytest.fixture(scope="module")
def torch_server():
    with Target(sys.executable, NETS, "--real") as started:
        yield started


@pytest.fixture
def torch_nets(torch_server):
    torch_server.run("build")
    torch_server.run("truth")
    return torch_server


def check(target, report):
    truth = target.run("truth")
    assert report.module_calls() == {path: row["calls"] for path, row in truth.items()}
    for row in report["modules"]:
        assert row["coverage"] == "exact", (row["name"], report["notes"])
        assert truth[row["name"]]["inside"] <= row["total_ns"]
    assert report["health"]["lost_events"] == 0
    return truth


def make_costly(target):
    """Until the probes on all calls have gone."""
    probed = breakpoints(target.pid)
    wait_until(lambda: target.run("spin", 50) and breakpoints(target.pid) < probed)


def test_every_call_by_its_path(nets):
    with Tracer(nets.pid) as tracer:
        nets.run("infer", 3)
        make_costly(nets)
        nets.run("in_threads", 4, 50)
        assert nets.run("fail")
        report = tracer.report()
    truth = check(nets, report)
    assert truth["Net.blocks.5.norm"]["calls"] == 2 * 204
    assert report["summary"]["requests"] == 204
    root = report.module("Net")
    assert report["summary"]["total_ns"] == root["total_ns"]
    assert root["total_ns"] == sum(row["self_ns"] for row in report["modules"])
    assert (report["health"]["engine"], report["health"]["incomplete_calls"]) == ("watch", 0)


@pytest.mark.usefixtures("priority")
def test_the_slow_layer_and_the_slow_hook_are_named(torch_nets):
    torch_nets.run("slow_down", 4, 20)
    torch_nets.run("add_slow_hook", 2, 5)
    _, report = trace(torch_nets, [], "infer", 10)
    check(torch_nets, report)
    first, second = sorted(report["modules"], key=lambda row: -row["self_ns"])[:2]
    assert (first["name"], second["name"]) == ("Net.blocks.4.conv", "Net.blocks.2.norm")
    assert second["min_ns"] >= 5e6 and first["file"] == str(NETS)
    hottest = [function["name"] for function in report["functions"][:2]]
    assert hottest == ["Counted.run", "add_slow_hook.<locals>.copy_to_the_host"]
    with Tracer(torch_nets.pid, report_format="text") as tracer:
        torch_nets.run("infer", 2)
        assert re.search(r"^ +Net\.blocks\.4\.conv +2 ", tracer.text(), re.M)


@pytest.mark.usefixtures("priority")
def test_a_slow_request_names_its_layer_and_its_hook(any_nets):
    with Tracer(any_nets.pid) as tracer:
        any_nets.run("infer", 5)
        any_nets.run("add_slow_hook", 2, 200)
        any_nets.run("infer", 1)
        report = tracer.report()
    place = "during Net.blocks.2.norm, in add_slow_hook.<locals>.copy_to_the_host (nets.py:"
    assert (
        report["slowest"][0]["cause"] == "blocked" and place in report["slowest"][0]["explanation"]
    )
    assert report.module("Net.blocks.2.norm")["blocked_ns"] == pytest.approx(2 * 200e6, rel=0.1)


def test_modules_that_come_and_go(torch_nets):
    with Tracer(torch_nets.pid) as tracer:
        for request in [("swap_and_grow",), ("rebuild", 9), ("rebuild", 3), ("build", "Net#2")]:
            torch_nets.run("infer", 2)
            torch_nets.run("spin", 100)  # an address means one module until it has been read
            torch_nets.run(*request)
        torch_nets.run("infer", 2)
        torch_nets.run("infer", 3, "Net#2")
        report = tracer.report()
    check(torch_nets, report)


@pytest.mark.parametrize("way", ["forward", "__call__"])
def test_a_root_that_is_called_by_name(nets, way):
    with Tracer(nets.pid) as tracer:
        nets.run("by_name", 2, way)
        nets.run("spin", 500)
        nets.run("by_name", 3, way)
        nets.run("infer", 1)
        report = tracer.report()
    check(nets, report)
    assert report["summary"]["requests"] == 6


def test_more_classes_are_called_by_name_than_there_are_registers(nets):
    nets.run("vary_blocks")
    with Tracer(nets.pid) as tracer:
        nets.run("many_by_name", 1)
        nets.run("spin", 1500)
        nets.run("many_by_name", 5)
        report = tracer.report()
    check(nets, report)


def test_one_that_starts_to_be_called_by_name_is_marked(nets):
    with Tracer(nets.pid) as tracer:
        nets.run("infer", 1)
        make_costly(nets)
        nets.run("by_name", 20, "forward")
        report = tracer.report()
    root = report.module("Net")
    assert root["coverage"] == "late" and 10 < root["calls"] < 21
    assert (report.module("Net.head")["calls"], report.module("Net.head")["coverage"]) == (
        21,
        "exact",
    )


@pytest.mark.parametrize("way", ["forward", "__call__"])
def test_so_is_one_without_children(nets, way):
    with Tracer(nets.pid) as tracer:
        nets.run("infer", 1)
        make_costly(nets)
        nets.run("head_by_name", 50, way)
        report = tracer.report()
    marked = {row["name"]: row["calls"] for row in report["modules"] if row["coverage"] != "exact"}
    assert set(marked) == {"Net.head"} and marked["Net.head"] < 51


def test_a_model_that_generates(nets):
    nets.run("build", "Talker")
    with Tracer(nets.pid) as tracer:
        make_costly(nets)
        nets.run("generate", 30)
        report = tracer.report()
    assert check(nets, report)["Talker"]["calls"] == 30


def test_a_call_under_way(nets):
    assert nets.run("paused") == "paused"
    with Tracer(nets.pid) as tracer:
        nets.run("go")
        nets.run("truth")
        nets.run("infer", 2)
        report = tracer.report()
    check(nets, report)
    assert {row["name"] for row in report["modules"] if row["open_calls"]} == {"Net", "Net.head"}


def test_plain_calls_pay_nothing_where_there_is_no_module(any_python):
    with Target(any_python, NETS) as target:
        calls, report = trace(target, [], "spin", 300)
    assert calls > 100_000 and report["health"]["probe_hits"] == 0


def test_a_command_that_builds_a_model_and_ends(any_python, tmp_path):
    script = "import nets, time; time.sleep(0.3); nets.build(); nets.infer(4); time.sleep(0.3)"
    report = trace_command(tmp_path, [], any_python, "-Bc", script, cwd=WORKLOADS)
    assert report.module_calls()["Net.blocks.3.norm"] == 8
    assert {row["coverage"] for row in report["modules"]} == {"exact"}


def test_greenlets(torch_nets):
    with Tracer(torch_nets.pid) as tracer:
        torch_nets.run("in_greenlets", 1)
        make_costly(torch_nets)
        torch_nets.run("in_greenlets", 5)
        report = tracer.report()
    check(torch_nets, report)
    assert report["summary"]["requests"] == 6


def test_greenlets_that_run_before_their_import_is_noticed():
    with Target(sys.executable, NETS) as nets:
        nets.run("build")
        with Tracer(nets.pid) as tracer:
            nets.run("infer", 1)
            make_costly(nets)
            with tracer.stopped():
                nets.run("in_greenlets", 5)
            report = tracer.report()
        check(nets, report)


def test_ten_thousand_modules(any_nets):
    any_nets.run("rebuild", 3400)
    _, report = trace(any_nets, [], "infer", 2)
    assert len(check(any_nets, report)) == 10_202


def test_beyond_the_limit_of_depth_it_says_so(any_nets):
    with Tracer(any_nets.pid) as tracer:
        any_nets.run("infer", 1)
        any_nets.run("deep", 270)
        report = tracer.report()
    assert (report.module("Deep")["calls"], report.module("Deep")["coverage"]) == (256, "partial")
    assert report.module("Deep")["total_ns"] == report.module("Deep")["max_ns"]
    assert report.module("Net")["calls"] == 1
    assert any("more than 256 deep" in note for note in report["notes"])


def test_transformers_generate():
    with Target(sys.executable, WORKLOADS / "generating.py") as target:
        model = target.run("load", "llama")
        own, report = trace(target, [], "generate", "llama", 10, 20)
    assert {row["coverage"] for row in report["modules"]} == {"exact"}
    calls = report.module_calls(model)
    assert calls["LlamaForCausalLM"] == own["forwards"] == 200
    assert calls["LlamaForCausalLM.model.layers.1.mlp.up_proj"] == 200
    assert report["health"]["engine"] == "watch"

"""--format folded, and what can be said of --format html without a browser: see tests/web."""

import base64
import collections
import json
import os
import pty
import re
import zlib

import pytest

from harness import (
    HOSTILE,
    HOSTILE_SHOWN,
    WORKLOADS,
    Report,
    Target,
    Tracer,
    assert_fails,
    call_named,
    execprof,
)
from saved_reports import OLD, RELEASED, edited, elsewhere, printed, save
from stand_in import POSTPROCESS, PYTHON, UNET, script, stage


def stacks(folded):
    """The time under each path, its callees' included."""
    totals = collections.Counter()
    for line in folded.splitlines():
        path, ns = re.fullmatch(r"(.+) ([1-9]\d*)", line).groups()
        frames = tuple(path.split(";"))
        for depth in range(len(frames)):
            totals[frames[: depth + 1]] += int(ns)
    return totals


def stacks_of(*paths):
    return stacks(printed("report", *paths, "--format", "folded"))


def document_of(page):
    packed = re.search(r'<script id="data"[^>]*>(.*?)</script>', page)[1]
    return json.loads(zlib.decompress(base64.b64decode(packed, validate=True)))


def test_stages_against_their_own_clocks(service):
    with Tracer(service.pid, "--preset", "diffusers", report_format="folded") as tracer:
        clocks = service.run("generate", 4, 5, 3)
        totals = stacks(tracer.text())
    request = "traced calls", "E2E execute"
    inside, outside = map(sum, zip(*clocks["requests"], strict=True))
    assert inside <= totals[request] == totals[request[:1]] <= outside
    for *callers, name in [("component/unet",), ("encode_prompt", "component/text_encoder")]:
        (ns,) = (
            ns
            for path, ns in totals.items()
            if [frame.split(" [")[0] for frame in path] == [*request, *callers, name]
        )
        assert clocks[name]["inside"] <= ns <= clocks[name]["outside"]


def test_modules_lie_under_their_root_and_add_up(any_python, tmp_path):
    with Target(any_python, WORKLOADS / "nets.py") as target:
        target.run("build")
        target.run("slow_down", 4, 10)
        path = save(tmp_path / "net.json", target, [], "infer", 5)
        truth = target.run("truth")
    totals, report = stacks_of(path), Report.load(path)
    slow = "traced calls", "Net", "Net.blocks.4", "Net.blocks.4.conv"
    assert totals[slow] >= truth["Net.blocks.4.conv"]["inside"] >= 50e6
    traced = {path[-1]: ns for path, ns in totals.items() if path[0] != "sampled stacks"}
    assert traced.pop("traced calls") == report["summary"]["total_ns"]
    assert traced == {name: report.module(name)["total_ns"] for name in truth}


@pytest.mark.usefixtures("priority")
def test_sampled_stacks_keep_their_callers_when_saved_and_merged(any_python, tmp_path):
    with Target(any_python, WORKLOADS / "script.py") as target, Tracer(target.pid) as tracer:
        clocks = target.run("descend", 2, 800)
        (path := tmp_path / "script.json").write_text(tracer.text())
    totals, report = stacks_of(path), Report.load(path)
    (hot,) = (path for path in totals if path[-1].startswith("Parser.hot (__main__:"))
    assert [frame.split()[0] for frame in hot[-5:-1]] == ["descend"] * 3 + ["work"]
    (error,) = (each["error_ns"] for each in report["functions"] if each["name"] == "Parser.hot")
    assert abs(totals[hot] - clocks["Parser.hot"]["inside"]) < 2 * error
    assert totals[hot[:1]] == report["summary"]["sampled_ns"]
    assert stacks_of(path, elsewhere(path, tmp_path)) == totals + totals


@pytest.mark.usefixtures("priority")
def test_under_cuda_the_first_graph_blames_the_stage_that_caused_the_work(
    any_python, stand_in, tmp_path
):
    request = script(stage(UNET, "launch 0 10 20000"), stage(POSTPROCESS, "sync"))
    with stand_in.python(any_python) as target:
        path = save(tmp_path / "cuda.json", target, PYTHON, script("sync", request))
    totals = stacks_of(path)
    times = {(path[0], path[-1]): ns for path, ns in totals.items()}
    assert next(iter(totals)) == ("settled calls",)
    assert times["settled calls", "component/unet"] == pytest.approx(200e6, rel=0.25)
    assert times["traced calls", "image_processor.postprocess"] > 100e6
    assert not any(graph == "settled calls" and name.startswith("cu") for graph, name in times)


def with_tree(tmp_path, branches, modules):
    """A report of these (table, name, parent, ns) and (path, ns), all in one pipeline."""

    def edit(report):
        row = report["components"][0] | {"open_ns": 0, "earlier_ns": 0, "coverage": "exact"}
        blank = row | {"open_calls": 0, "self_ns": 0}
        report["modules"] = [row | {"name": name, "total_ns": ns} for name, ns in modules]
        keys = "table", "name", "parent", "total_ns"
        report["tree"] = [blank | dict(zip(keys, each, strict=True)) for each in branches]

    path = edited(OLD["pipeline"], tmp_path, edit)
    return printed("report", path, "--format", "folded").replace("traced calls;run;", "")


def test_modules_go_under_a_call_only_if_no_other_can_have_run_them(tmp_path):
    branches = [
        ("methods", "run", None, 1000),
        ("components", "component/unet", 0, 500),
        ("cuda", "cudaLaunchKernel", 1, 40),
        ("components", "component/vae.encode", 0, 100),
        ("components", "component/vae.decode", 0, 200),
        ("cuda", "cudaMemcpy", 4, 30),
        ("components", "component/movq.decode", 0, 150),
        ("components", "component/clip", 0, 50),
    ]
    modules = [("unet", 500), ("unet.mid", 300), ("vae.encoder", 90), ("movq.decoder", 140)]
    modules += [("clip", 80), ("clip.head", 70)]  # called from elsewhere too
    assert set(with_tree(tmp_path, branches, modules).splitlines()) == {
        "component/unet 200",
        "component/unet;unet.mid 300",
        "component/vae.encode 100",
        "component/vae.decode 170",
        "component/vae.decode;cudaMemcpy 30",
        "component/movq.decode 10",
        "component/movq.decode;movq.decoder 140",
        "component/clip 50",
        "modules;vae.encoder 90",
        "modules;clip 10",
        "modules;clip;clip.head 70",
    }


def test_a_marked_row_says_so(tmp_path):
    def mark(report):
        report["components"][0]["coverage"] = "lossy"

    name = Report.load(OLD["pipeline"])["components"][0]["name"]
    assert any(
        p[-1] == f"{name} [lossy]" for p in stacks_of(edited(OLD["pipeline"], tmp_path, mark))
    )


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.stem)
def test_a_report_of_the_last_release(path):
    report, totals = Report.load(path), stacks_of(path)
    assert {path[-1] for path in totals} >= {b["name"] for b in report["tree"] if b["total_ns"]}
    tables = document_of(printed("report", path, "--format", "html"))["tables"]
    names = {name for table in tables for name in table["columns"][0]["texts"]}
    assert names >= {row["name"] for row in report.rows}


def test_a_name_from_the_target_stays_text(any_target, tmp_path):
    name = "</pre><script>&lt;@DATA@;"
    path = save(tmp_path / "a.json", any_target, ["--py", "made:*"], *call_named(name + HOSTILE))
    shown = name + HOSTILE_SHOWN
    assert ("traced calls", shown.replace(";", "\\x3b")) in stacks_of(path)
    page = printed("report", path, "--format", "html")
    assert shown in document_of(page)["flame"]["names"]
    assert page.count("</pre>") == 1 and "&lt;/pre>&lt;script>&amp;lt;@DATA@;" in page


def test_the_command_line_in_an_old_report_is_not_in_the_page(tmp_path):
    def add_secret(report):
        for process in (report["target"], *report["processes"]):
            process["command"] = "python serve.py --hf-token hunter2"

    page = printed("report", edited(OLD["merged"], tmp_path, add_secret), "--format", "html")
    assert "serve.py" in page and "hunter2" not in page + json.dumps(document_of(page))


@pytest.mark.parametrize("form", ["html", "folded"])
def test_they_hold_one_report_and_nothing_else(form):
    for arguments in [
        ("diff", OLD["cuda"], OLD["cuda"]),
        ("inspect", "-p", os.getpid()),
        ("-p", os.getpid(), "--interval", 1),
    ]:
        assert_fails(execprof(*arguments, "--format", form), "HTML", "use text", status=2)


def test_a_page_is_not_spilled_on_a_terminal():
    master, terminal = pty.openpty()
    with open(master), open(terminal):
        result = execprof("-p", os.getpid(), "--format", "html", stdout=terminal)
    assert result.returncode == 2 and "add -o FILE.html" in result.stderr

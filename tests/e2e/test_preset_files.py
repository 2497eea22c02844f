"""--preset FILE, and symbols that are in debug files."""

import re
import shutil
import subprocess
import sys

import pytest

from harness import ROOT, WORKLOADS, Target, Tracer, assert_fails, compile_workload, execprof, trace

PAINTER = """\
# A comment.
name painter
whole py __main__:Painter.__call__ = paint
component py __main__:Module.forward = network  # and another
method py __main__:Scheduler.step
"""

SPEECH = """\
pipeline  inherits Engine
whole     call pipeline.transcribe = request
component call component.search
method    call pipeline.decode = to text
method    call resampler.apply
"""


def preset(directory, text, name="own.preset"):
    path = directory / name
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return ["--preset", path]


def test_roles_make_the_tables_and_the_summary(service, engine, tmp_path):
    clocks, report = trace(service, preset(tmp_path, PAINTER), "generate", 3)
    steps = clocks["scheduler.step"]["calls"]
    assert report.calls("painter") == {"paint": 3, "network": steps + 3, "Scheduler.step": steps}
    assert [row["name"] for row in report["components"]] == ["network"]
    summary = report["summary"]
    assert (summary["requests"], summary["total_ns"]) == (3, report.row("paint")["total_ns"])
    assert summary["ops_ns"] == report.row("network")["total_ns"]
    assert summary["ops_ns"] > sum(clocks[name]["inside"] for name in clocks if "component" in name)
    assert summary["framework_tax"] == pytest.approx(summary["other_ns"] / summary["total_ns"])


def test_a_framework_is_one_file_and_gets_the_watchpoints(tmp_path):
    with Target(sys.executable, WORKLOADS / "own_framework.py") as target:
        made, report = trace(target, preset(tmp_path, SPEECH), "transcribe", 20)
    report.assert_truthful({"Transcriber": made})
    assert report.module_calls("Transcriber") == {"encoder": 20, "decoder": 60}
    assert (report["health"]["engine"], report["summary"]["requests"]) == ("watch", 20)


def test_several_presets_apply_at_once(tmp_path):
    _, path = preset(tmp_path, SPEECH)
    with (
        Target(sys.executable, WORKLOADS / "own_framework.py") as target,
        Tracer(target.pid, "--preset", f"auto,{path}") as tracer,
    ):
        made = target.run("transcribe", 2)
        target.run("generate", 2)
        report = tracer.report()
    report.assert_truthful({"Transcriber": made})
    assert report.calls("Painter")["component/unet"] == 6


def test_a_copy_of_a_built_in_preset_gives_the_same_rows(service, tmp_path):
    copy = preset(tmp_path, (ROOT / "presets/diffusers.preset").read_text(), "a,b.preset")
    reports = [trace(service, flags, "generate", 2)[1] for flags in (copy, [])]
    assert reports[0].stages("Painter") == reports[1].stages("Painter") != {}


def test_every_list_of_presets_has_the_files_of_the_folder():
    names = ", ".join(["auto", "none", *sorted(path.stem for path in ROOT.glob("presets/*"))])
    assert f"Presets: {names}\n" in execprof("--help").stdout
    assert_fails(execprof("--preset", "max,difusers", "--", "true"), names, status=2)


def test_the_way_that_it_is_saved_does_not_matter(service, tmp_path):
    def listed(text):
        result = execprof("-p", service.pid, "--list", *preset(tmp_path, text))
        return result.stdout, result.stderr

    spaced = re.sub(r"[ :=]", lambda mark: f" \t{mark[0]}\u00a0 ", PAINTER).replace("\n", "  \n\n ")
    plain = listed(PAINTER)
    assert re.search(r"component +network +__main__", plain[0])
    for variant in [
        PAINTER.replace("\n", "\r\n").encode("utf-8-sig"),
        PAINTER.replace("\n", "\r").encode("utf-16"),
        PAINTER.replace("whole py", "Whole PY").rstrip(),
        spaced,
    ]:
        assert listed(variant) == plain


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n\nhole py a:b", ":3: expected whole, component, method, name, when, pipeline,"),
        ("whole a:b", ":1: expected py, native or call after whole"),
        ("whole call run", ":1: expected pipeline.METHOD[=LABEL] after whole call"),
        ("component call vae.decode", ":1: expected component.METHOD or ATTRIBUTE.METHOD=LABEL"),
        ("method call tile = x", ":1: expected pipeline.METHOD[=LABEL] or ATTRIBUTE.METHOD"),
        ("method class Tokenizer", ":1: expected CLASS.METHOD[=LABEL] after class"),
        ("token class Stop.check", ":1: expected CLASS.__call__[=LABEL] after class"),
        ("whole native f\nsize n", ":2: expected size once, after the line of a stage in Python"),
        ("whole py a:b\nsize a b c d e", ":2: expected up to 4 names of an argument"),
        ("whole py a:b\nsize a.b.c.d", ":2: expected up to 4 names of an argument"),
        ("prompt native f", ":1: expected py MODULE:QUALNAME[=LABEL] after prompt or output"),
        ("whole py a:b\nsize a\nid a.b", ":3: expected id once, after the size of a prompt"),
        ("output py a:b\nsize c.d\nid e.f", ":3: expected an attribute of the size's argument"),
        ("when import a\noutput py a:b\nsize c.d", "own.preset: b needs a size and an id"),
        ("whole py a:b\nthen rest", ":2: expected then LABEL, after a line for CLASS.__call__"),
        ("whole py a:b = {$x}", ":1: expected {$ARGUMENT} only at the end of a py stage's label"),
        ("method class A.b = {$x}", ":1: expected {$ARGUMENT} only at the end of a py stage's"),
        ("method call a.b = {$self}", "or {$self} at the end of a class's"),
        ("component call pipeline.wait", ":1: expected component.METHOD or ATTRIBUTE.METHOD=LABEL"),
        ("component class A.run", "own.preset does not say what a pipeline is"),
        ("whole call pipeline.run", "own.preset does not say what a pipeline is"),
        ("\npipeline extends A", ":2: expected inherits or has or configures after pipeline"),
        ("when import", ":1: expected a name after when import"),
        ("pipeline has a b", ":1: pipeline has takes no more than 1"),
        ("# c\r\nwhole py b", ":2: expected MODULE:QUALNAME[=LABEL]"),
        ("whole py a: = x", ":1: expected MODULE:QUALNAME"),
        ("whole native", ":1: expected [LIB:]SYMBOL"),
        ("whole native f =", ":1: expected [LIB:]SYMBOL"),
        ("whole native f\nwhole native g", ":2: line 1 has the whole already"),
        ("whole native f=x\ncomponent native g=x", ":2: x is a whole on line 1"),
        ("name a\nname b", ":2: expected one name"),
        ("method native f", "own.preset has no whole"),
        ("", "own.preset has no whole"),
        ("whole native f\0", "it is binary"),
        ("#" * 300_000, "File too large"),
        ("\x1b[2J py", "and not \\x1b[2J"),
    ],
    ids=range(36),
)
def test_errors_name_the_line(tmp_path, text, message):
    assert_fails(execprof(*preset(tmp_path, text), "--", "true"), message, status=2)


def test_a_missing_whole_is_an_error_and_another_line_a_note(service, tmp_path):
    wrong = preset(tmp_path, PAINTER.replace("Painter.", "Panter."))
    assert_fails(execprof("-p", service.pid, *wrong), "own.preset:3:", "__main__:Painter.__call__?")
    more = "method py __main__:Sheduler.stop\ncomponent py __main__:Other.forward = network\n"
    _, report = trace(service, preset(tmp_path, PAINTER + more), "generate")
    assert [note.partition("own.preset")[2][:3] for note in report["notes"]] == [":6:"]
    assert report.row("paint")["calls"] == 1


def test_native_lines_from_a_pipe_and_the_files_name(tmp_path):
    program = compile_workload("cc", "probe_cost.c", tmp_path / "probe_cost", "-O2")
    text = "whole native probe_cost:leaf_push = leaf\nwhole native no_such_function = leaf\n"
    with Target(program) as target:
        _, report = trace(target, preset(tmp_path, text, "my.model.txt"), "leaf_push", 5)
        piped = execprof("-p", target.pid, "--preset", "/dev/stdin", "--list", input=text)
    assert report.calls("my.model") == {"leaf": 5} and report["notes"] == []
    assert piped.stdout.split() == ["method", "leaf", "probe_cost"]


def test_the_shipped_preset_for_transformers():
    arguments = ["--preset", ROOT / "examples/presets/transformers.preset"]
    with Target(sys.executable, WORKLOADS / "generating.py") as target:
        for model in ("gpt2", "llama"):
            own, report = trace(target, arguments, "generate", model, 2, 5)
            report.assert_exact()
            each_token = ["model", "prepare inputs", "process logits", "check for the end"]
            assert report.calls("transformers") == {"generate": 2, "prefill": 2} | dict.fromkeys(
                each_token, own["forwards"]
            )
            assert own["forwards"] == 10 and report["notes"] == []
            assert report.row("model")["total_ns"] < report["summary"]["total_ns"] < own["ns"]
        own, report = trace(target, arguments, "generate", "whisper", 2, 5)
    assert [row["pipeline"] for row in report.rows if row["name"] == "model"] == ["transformers"]
    assert report.calls("transformers")["model"] == own["forwards"]
    assert report.calls("transformers")["encoder"] == own["encodings"] > 0
    assert report.row("generate")["total_ns"] < own["ns"]


def split(directory, *flags):
    """A stripped program, and its debug file."""
    directory.mkdir()
    program = compile_workload("cc", "plain.c", directory / "plain", "-pthread", *flags)
    debug = directory / "plain.debug"
    subprocess.run(["objcopy", "--only-keep-debug", program, debug], check=True)
    subprocess.run(["objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program], check=True)
    return program, debug


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_debug_file_counts_if_it_is_of_the_same_build(tmp_path, build_id):
    program, debug = split(tmp_path / "one", f"-Wl,--build-id={build_id}")
    _, other = split(tmp_path / "other", f"-Wl,--build-id={build_id}", "-O2")
    with Target(program) as target:
        assert trace(target, ["--native", "near_step"], 3)[1].calls() == {"near_step": 3}
        (program.parent / ".debug").mkdir()
        debug.rename(program.parent / ".debug" / debug.name)
        shutil.copy(other, debug)
        assert trace(target, ["--native", "near_step"], 4)[1].calls() == {"near_step": 4}
        shutil.rmtree(program.parent / ".debug")
        stripped = "plain is stripped", "put this build's plain.debug beside it"
        assert_fails(execprof("-p", target.pid, "--native", "near_step"), *stripped)
        assert_fails(execprof("-p", target.pid), "nothing recognised", *stripped)


def test_by_build_id_in_the_targets_own_file_system(tmp_path):
    program, debug = split(tmp_path / "one", "-static", "-Wl,--build-id=0xabcdef12")
    subprocess.run(["objcopy", "--remove-section=.gnu_debuglink", program], check=True)
    place = "/usr/lib/debug/.build-id/ab/cdef12.debug"
    installed = program.parent / place[1:]
    with Target("chroot", program.parent, "/plain") as target:
        assert_fails(execprof("-p", target.pid, "--native", "near_step"), f"symbols as {place}")
        installed.parent.mkdir(parents=True)
        debug.rename(installed)
        assert trace(target, ["--native", "near_step"], 3)[1].calls() == {"near_step": 3}

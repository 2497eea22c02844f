"""--preset FILE, and symbols that are in debug files."""

import re
import shutil
import subprocess
import sys

import pytest

from harness import ROOT, WORKLOADS, Target, assert_fails, compile_workload, execprof, trace

PAINTER = """\
# A comment.
name painter
whole py __main__:Painter.__call__ = paint
component py __main__:Module.forward = network  # and another
method py __main__:Scheduler.step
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
        ("\n\nhole py a:b", ":3: expected whole, component, method or name, and not hole"),
        ("whole a:b", ":1: expected py or native after whole"),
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
    ids=range(14),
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

"""The command's options, reports, endings and errors."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness import (
    COMMAND,
    HOSTILE,
    HOSTILE_SHOWN,
    ROOT,
    WORKLOADS,
    Child,
    Target,
    Tracer,
    assert_fails,
    call_named,
    children_of,
    code_of,
    compile_workload,
    execprof,
    read_line,
    trace,
    wait_until,
)

NOTHING = ["--py", "__main__:nothing"]
BUILT_IN_PRESETS = sorted(path.stem for path in (ROOT / "presets").glob("*.preset"))
ROW_KEYS = [
    "name",
    "pipeline",
    "coverage",
    "calls",
    "total_ns",
    "self_ns",
    "min_ns",
    "p50_ns",
    "p99_ns",
    "max_ns",
    "cuda_wait_ns",
    "open_calls",
    "open_ns",
    "overhead_ns",
    "launches",
    "bytes_to_device",
    "bytes_to_host",
    "bytes_on_device",
    "bytes_undirected",
    "allocations",
    "bytes_allocated",
]


def test_help_and_version():
    assert re.fullmatch(r"execprof-bpf \d+\.\d+\.\d+\n", execprof("--version").stdout)
    text = execprof("--help").stdout
    assert "Examples:" in text
    assert "--py MODULE:QUALNAME[=LABEL]" in text


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ("-d 1", "either -p PID or -- COMMAND"),
        ("--", "either -p PID or -- COMMAND"),
        ("-p 1 -- true", "either -p PID or -- COMMAND"),
        ("1234", "a process goes after -p"),
        ("-p", "-p needs PID"),
        ("-p 12x", "expected one process ID"),
        ("-p 0", "expected one process ID"),
        ("-p 99999999999", "expected one process ID"),
        ("-p 5,", "expected one process ID"),
        ("-p 5,,6", "expected one process ID"),
        ("doctor 5", "a process goes after -p"),
        ("doctor --follow", "does not go with doctor"),
        ("-d nan -- true", "expected seconds"),
        ("-d -1 -- true", "expected seconds"),
        ("--unit h -- true", "expected ms|us|s"),
        ("--format xml -- true", "expected text|json"),
        (
            "--preset keras -- true",
            f"expected auto, none, {', '.join(BUILT_IN_PRESETS)} or a file",
        ),
        ("--py step -- true", "expected MODULE:QUALNAME"),
        ("--native libc: -- true", "expected [LIB:]SYMBOL"),
        ("--skip -1 -- true", "expected a number of calls"),
        ("--skip 1.5 -- true", "expected a number of calls"),
        ("--interval 0 -- true", "expected seconds"),
        ("--interval 1e-5 -- true", "at least 0.01"),
        (f"--note {'x' * 1001} -- true", "longer than 1000"),
        ("--trace a -o a -- true", "named twice"),
        ("--trace - -- true", "need a file's name"),
        ("--fail-above 5 -- true", "but with diff"),
        ("report", "needs a file"),
        ("report a --py a:b", "does not go with report"),
        ("diff a", "needs two reports"),
        ("diff a b --fail-above much", "expected a percentage"),
        ("--frobnicate", "unknown option --frobnicate"),
        ("-xq", "unknown option -x"),
    ],
)
def test_wrong_usage(arguments, phrase):
    assert_fails(execprof(*arguments.split()), phrase, "--help", status=2)


def test_the_json_schema(any_target):
    _, report = trace(any_target, NOTHING, "call_nothing", 1000)
    assert list(report) == [
        *(
            "schema",
            "target",
            "started",
            "duration_ns",
            "interval",
            "methods",
            "components",
            "cuda",
        ),
        *("modules", "functions"),
        *("generation", "stacks"),
        *("groups", "sync_sites", "kernels", "compiles", "programs", "heaps", "halide_profile"),
        *("tree", "slowest", "threads", "processes"),
        *("summary", "health", "findings", "notes"),
    ]
    assert (report["schema"], report["target"]["pid"]) == (1, any_target.pid)
    assert list(report.row("nothing")) == [
        *ROW_KEYS,
        "settled",
        "bound_by",
        "first_ns",
        "earlier_ns",
        "file",
        "line",
        "histogram",
        "by_process",
        "stalled",
        "steady",
        *("suspended_ns", "sampled_ns", "callee"),
        *("cpu_ns", "runqueue_ns", "gil_ns", "gc_ns", "blocked_ns"),
    ]
    assert report.row("nothing")["settled"] is report.row("nothing")["bound_by"] is None
    assert all(isinstance(report.row("nothing")[key], int) for key in ROW_KEYS[3:])
    assert list(report["summary"]) == [
        "total_ns",
        "ops_ns",
        "other_ns",
        "framework_tax",
        "requests",
        "skipped",
        "note",
        "straggler",
        "probes_ns",
        "uncertainty_ns",
        "tax_uncertainty",
        *("coverage", "samples", "sampled_ns"),
        *("settled_total_ns", "settled_ops_ns", "settled_error_ns"),
    ]
    assert (report["summary"]["probes_ns"], report["summary"]["tax_uncertainty"]) == (0, None)
    health = report["health"]
    assert (health["engine"], health["lost_events"], health["incomplete_calls"]) == ("uprobe", 0, 0)
    assert 2000 <= health["probe_hits"] < 2200
    assert health["overhead_ns"] > 0


@pytest.mark.parametrize(("unit", "ns"), [("s", 1e9), ("ms", 1e6), ("us", 1e3)])
def test_the_text_report(any_target, unit, ns):
    arguments = [*NOTHING, "--py", "__main__:returns", "--unit", unit]
    with Tracer(any_target.pid, *arguments, report_format="text") as tracer:
        clocks = any_target.run("call_timed", 5)["returns"]
        any_target.run("call_nothing", 3)
        # A busy host is a finding.
        lines = [line for line in tracer.text().splitlines() if not line.startswith("Finding: ")]
    titles, first, second = map(str.split, lines[lines.index(f"Methods ({unit})") + 1 :][:3])
    assert titles[:4] == ["name", "calls", "total", "avg"]
    assert (first[:2], second[:2]) == (["returns", "5"], ["nothing", "3"])
    assert re.fullmatch(r"\d+\.\d{3}", first[2])
    assert clocks["inside"] / ns - 0.001 <= float(first[2]) <= clocks["outside"] / ns + 0.001
    assert float(first[3]) == pytest.approx(float(first[2]) / 5, abs=0.001)
    assert lines[-2].startswith("Health: engine uprobe, 0 lost")
    assert lines[-1].startswith("Note: the functions' times are wall time")


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, None])
def test_a_report_comes_on_a_signal_or_the_targets_exit(any_target, ending):
    with Tracer(any_target.pid, *NOTHING, prefix=["env", "--default-signal"]) as tracer:
        any_target.run("call_nothing", 4)
        if not ending:
            any_target.finish()
        assert tracer.report(send=ending).calls() == {"nothing": 4}


def test_it_outlasts_a_hangup_under_nohup(any_target):
    with Tracer(any_target.pid, *NOTHING, prefix=["nohup"]) as tracer:
        tracer.process.send_signal(signal.SIGHUP)
        with pytest.raises(subprocess.TimeoutExpired):
            tracer.process.wait(0.3)
        any_target.run("call_nothing", 4)
        assert tracer.report().calls() == {"nothing": 4}


def test_a_name_from_the_target_stays_text(any_target):
    request = call_named(HOSTILE)
    assert trace(any_target, ["--py", "made:*"], *request)[1].calls() == {HOSTILE_SHOWN: 1}
    with Tracer(any_target.pid, "--py", "made:*", report_format="text") as tracer:
        any_target.run(*request)
        assert f"\n{HOSTILE_SHOWN}  " in tracer.text()


def test_list_attaches_nothing_and_names_each_function(any_target):
    result = execprof("-p", any_target.pid, "--list", "--py", "*:Worker.s*", "--native", "c:usleep")
    assert [line.split() for line in result.stdout.splitlines()] == [
        ["method", "Worker.static", "__main__"],
        ["method", "Worker.step", "__main__"],
        ["method", "usleep", "libc.so.6"],
        ["function", "each", "Python", "function,", "by", "sampling"],
    ]
    assert (result.returncode, result.stderr) == (0, "")


def test_the_output_file_is_replaced_only_by_a_report(any_target, tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    old.write_text("x" * 100_000)
    for path in (old, new):
        assert_fails(execprof("-p", any_target.pid, "-o", path, "--preset=none"), "nothing recogn")
    assert (old.stat().st_size, new.exists()) == (100_000, False)
    result = execprof("-p", any_target.pid, *NOTHING, "-d", 0.01, "--format", "json", "-o", old)
    assert (result.returncode, result.stdout) == (0, "")
    assert "none of the named functions has run" in json.loads(old.read_text())["notes"][0]


def test_an_unwritable_file_is_refused_before_anything_runs(tmp_path):
    result = execprof("-o", tmp_path / "no/file", "--", "touch", tmp_path / "ran")
    assert_fails(result, "cannot write", "No such file or directory")
    assert not (tmp_path / "ran").exists()


def test_a_full_disk_loses_nothing(any_target):
    with Tracer(any_target.pid, *NOTHING, "-o", "/dev/full") as tracer:
        any_target.run("call_nothing", 123)
        assert re.search(r"nothing +123 ", tracer.text(status=1))
    assert "No space left" in tracer.messages


def test_a_closed_pipe_is_a_quiet_end(any_target):
    reader, writer = os.pipe()
    os.close(reader)
    result = execprof("-p", any_target.pid, *NOTHING, "-d", 0.01, stdout=writer)
    os.close(writer)
    assert (result.returncode, result.stderr.count("\n")) == (0, 1)


@pytest.mark.parametrize(("script", "status"), [("exit 0", 0), ("exit 9", 9), ("kill $$", 143)])
def test_a_commands_status_is_passed_on(script, status):
    result = execprof("--", "sh", "-c", script)
    assert result.returncode == status
    assert "nothing recognised" in result.stdout


def test_a_command_inherits_nothing_of_ours():
    # Not in one script: the shell changes its mask while it starts a program.
    for command in (
        ["grep", "^Sig[BI]", "/proc/self/status"],
        ["sh", "-c", "ls /proc/$$/fd; ulimit -n"],
    ):
        alone = subprocess.check_output(command, text=True)
        assert execprof("-o", "/dev/null", "--", *command).stdout == alone


def test_a_command_outlives_the_duration():
    result = execprof(
        "--native", "c:read", "-d", 0.05, "--", "sh", "-c", "sleep 1; echo on; exit 4"
    )
    assert result.returncode == 4
    assert "on" in result.stdout.splitlines()


def test_a_command_that_does_not_exist():
    assert_fails(execprof("--", "no-such-command"), "cannot run no-such-command")


def test_no_such_process():
    with Child(["true"]) as child:
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        assert_fails(execprof("-p", child.pid), "has already ended")
    assert_fails(execprof("-p", child.pid), f"no such process: {child.pid}", "ps")


@pytest.mark.parametrize("classic", [False, True])
def test_any_live_thread_is_enough(classic, tmp_path, monkeypatch):
    if classic:
        monkeypatch.setenv("EXECPROF_CLASSIC_UPROBES", "1")
    flags = ["-D_GNU_SOURCE", "-pthread"]
    with Target(compile_workload("cc", "leaderless.c", tmp_path / "leaderless", *flags)) as target:
        wait_until(lambda: "zombie" in Path(f"/proc/{target.pid}/status").read_text())
        pristine = code_of(target.hello)
        for ids in (target.pid, f"{target.hello},{target.pid}"):
            with Tracer(ids, "--native", "leaderless:step") as tracer:
                target.run(7)
                report = tracer.report()
            report.assert_exact()
            assert (report["target"]["pid"], report.calls()) == (target.pid, {"step": 7})
        assert code_of(target.hello) == pristine


def test_the_id_of_a_thread_and_a_python_without_its_main_thread(any_python):
    script = """if True:
        import ctypes, sys, threading
        def step(): pass
        def serve():
            print(threading.get_native_id(), flush=True)
            for line in sys.stdin:
                print(step() or 0, flush=True)
        threading.Thread(target=serve).start()
        ctypes.CDLL(None).syscall(60, 0)  # exit, of this thread alone"""
    with Target(any_python, "-c", script) as target:
        wait_until(lambda: "zombie" in Path(f"/proc/{target.pid}/status").read_text())
        with Tracer(target.hello, "--py", "__main__:step") as tracer:
            target.run("once")
            assert tracer.report().calls() == {"step": 1}


def test_no_output_has_a_value_of_the_command_line(any_python, tmp_path):
    secrets = ["--hf-token", "SECRET", "--api-key=SECRET", "-pSECRET", "https://u:SECRET@host"]
    files = [tmp_path / name for name in ("report", "timeline", "metrics")]
    outputs = ["-o", files[0], "--trace", files[1], "--metrics", files[2]]
    argv = [any_python, WORKLOADS / "functions.py", *secrets]
    with Target("sh", "-c", '"$@"; true', "SECRET", *argv) as shell:
        (pid,) = children_of(shell.pid)
        results = [
            execprof("-p", pid, *NOTHING, "-d", 0.01, "--format", "json", *outputs),
            execprof("-p", shell.pid),
            execprof("-p", shell.pid, "--follow", "--list", *NOTHING),
            execprof("doctor", "-p", pid),
            execprof("inspect", "-p", pid, "--format", "json"),
            execprof("diff", files[0], files[0]),
        ]
    texts = [result.stdout + result.stderr for result in results]
    assert "SECRET" not in "".join(texts + [file.read_text() for file in files])
    assert all(any_python in text for text in texts[1:])
    command = json.loads(files[0].read_text())["target"]["command"]
    assert command == f"{argv[0]} {argv[1]} --hf-token ... --api-key=... -p..."


def test_a_title_that_a_process_has_set():
    with Target("bash", "-c", "exec -a 'worker SECRET --key SECRET' cat <(echo 0) -") as target:
        assert ": worker ... --key ...\n" in execprof("doctor", "-p", target.pid).stdout


@pytest.mark.parametrize(
    "version", ["4.4.0 #1 SMP Sun Jan 10 15:06:54 PST 2016", "5.15.0-gvisor #2 SMP"]
)
def test_gvisor_is_named(any_target, version, tmp_path):
    (tmp_path / "version").write_text(f"Linux version {version}\n")
    script = 'mount --bind "$0" /proc/version && mount -t tmpfs none /sys/kernel && exec "$@"'
    sandbox = ["unshare", "--mount", "sh", "-c", script, tmp_path / "version"]
    for arguments in (["-p", any_target.pid], ["doctor"]):
        result = execprof(*arguments, prefix=sandbox)
        text = result.stdout + result.stderr
        assert result.returncode == 1 and "gVisor sandbox, which has no uprobes" in text
        assert "CONFIG_" not in text


def test_no_privileges(any_target):
    drop = ["setpriv", "--bounding-set=-sys_admin,-bpf,-perfmon"]
    with Target(*drop, sys.executable, WORKLOADS / "functions.py") as peer:
        assert_fails(execprof("-p", peer.pid, prefix=drop), "no privileges", "sudo")
    drop = ["setpriv", "--bounding-set=-all"]
    assert_fails(execprof("-p", any_target.pid, prefix=drop), "no privileges", "sudo")


def test_no_btf(any_target):
    script = 'mount -t tmpfs none /sys/kernel/btf && mount -t tmpfs none /boot && exec "$@"'
    hide = ["unshare", "--mount", "sh", "-c", script, "sh"]
    result = execprof("-p", any_target.pid, *NOTHING, "-d", 0.01, prefix=hide)
    assert_fails(result, "BTF", "CONFIG_DEBUG_INFO_BTF")


@pytest.mark.parametrize(
    ("pattern", "phrase"),
    [
        ("__main__:Wroker.step", "did you mean __main__:Worker.step"),
        ("__main__:step", "did you mean __main__:Worker.step"),
        ("json:dupms", "did you mean json:dump"),
        ("__main__:qqqqqqqq*", "name it as it is defined"),
    ],
)
def test_a_pattern_that_matches_nothing(any_target, pattern, phrase):
    result = execprof("-p", any_target.pid, *NOTHING, "--py", pattern, "-d", 0.01)
    before, _, after = result.stderr.partition("execprof-bpf: tracing")
    assert result.returncode == 1 and "is waited for" in before
    assert all(pattern in said and phrase in said for said in (before, after))


def test_a_compiled_function_gets_its_native_spelling(any_target):
    result = execprof("-p", any_target.pid, "--py", "time:monotonic_ns")
    assert_fails(result, "is compiled", "--native '*monotonic_ns*'")


def test_a_module_that_is_never_imported(any_target):
    result = execprof("-p", any_target.pid, "--py", "functions:Worker.step", "-d", 0.01)
    assert result.returncode == 1
    assert "functions is not imported; did you mean __main__:Worker.step" in result.stderr


def test_nothing_recognised():
    with Target("sh", "-c", "echo 0; read line") as shell:
        assert_fails(execprof("-p", shell.pid), "nothing recognised", "CPython", "CUDA", "--native")


def test_a_launcher_points_to_its_child(any_python):
    with Target(
        "sh", "-c", '"$@"; true', "sh", any_python, "-c", "import os; input(f'{os.getpid()}\\n')"
    ) as shell:
        assert_fails(
            execprof("-p", shell.pid), "nothing recognised", "--follow", f"-p {shell.hello}"
        )
        assert_fails(execprof("-p", shell.pid, *NOTHING), "does not run CPython")


def test_term_leaves_a_command_running():
    argv = [COMMAND, "--native", "c:read", "-o", "/dev/null", "--", "cat"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with Child(argv, **pipes) as tracer:
        assert "tracing" in read_line(tracer.process.stderr)
        tracer.process.terminate()
        assert tracer.process.wait() == 0
        tracer.process.stdin.write(b"still here\n")
        assert read_line(tracer.process.stdout) == "still here\n"

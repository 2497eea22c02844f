"""Several processes: -p A,B and --follow."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from harness import (
    EXACTLY,
    WORKLOADS,
    Child,
    Report,
    Target,
    Tracer,
    assert_fails,
    await_probes,
    children_of,
    code_of,
    execprof,
    trace,
    trace_command,
    wait_until,
)
from terminal import Terminal

WORK = ["--py", "__main__:work"]
IMPORTED = ["--py", "colorsys:rgb_to_yiq"]
TOOLS = Path(sys.executable).parent


@pytest.fixture
def metrics(tmp_path, monkeypatch):
    """A process that this file names has its probes."""
    monkeypatch.setenv("METRICS", str(tmp_path / "execprof.prom"))
    return tmp_path / "execprof.prom"


@pytest.fixture
def follow(metrics):
    return ["--follow", "--metrics", metrics]


@pytest.fixture
def boss(any_python, metrics):
    with Target(any_python, WORKLOADS / "workers.py") as started:
        yield started
        with contextlib.suppress(AssertionError, BrokenPipeError):
            started.run("dismiss")


@pytest.fixture
def services(any_python):
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(Target(any_python, WORKLOADS / "service.py")) for _ in range(2)]


def listed(targets):
    return ",".join(str(target.pid) for target in targets)


def order(boss, name, times):
    return {int(pid): calls for pid, calls in boss.run("order", name, times).items()}


# --- -p A,B ---


def test_rows_are_merged_and_split(services, engine):
    quick, slow = services
    with Tracer(listed(services), "--preset", "diffusers") as tracer:
        clocks = [quick.run("generate", 5, 2), slow.run("generate", 3, 40)]
        report = tracer.report()
    unet = report.row("component/unet")
    assert report.calls_by_process("component/unet") == {quick.pid: 15, slow.pid: 9}
    assert (unet["calls"], report["summary"]["requests"]) == (24, 8)
    for part, clock in zip(unet["by_process"], clocks, strict=True):
        truth = clock["component/unet"]
        assert truth["inside"] <= part["total_ns"] <= truth["outside"]
    assert report["processes"][report["summary"]["straggler"]["process"]]["pid"] == slow.pid
    assert report["target"]["pid"] is report["processes"][0]["file"] is None


def test_the_text_report_and_a_saved_one(services, tmp_path):
    with Tracer(services[0].pid, "-p", f"{services[1].pid} {services[0].pid}", *EXACTLY) as tracer:
        for times, service in enumerate(services, 1):
            service.run("generate", times)
        (tmp_path / "saved").write_text(tracer.text())
    again = execprof("report", tmp_path / "saved", "--format", "json")
    assert again.stdout == (tmp_path / "saved").read_text()
    text = execprof("report", tmp_path / "saved").stdout
    assert text.startswith("2 processes: ")
    split = rf"^component/unet +9 .*\n +process {services[0].pid} +3 .*\n +process \d+ +6 "
    assert re.search(split, text[text.index("By process") :], re.M)


def test_it_goes_on_until_the_last_has_ended(services):
    with Tracer(listed(services), *EXACTLY) as tracer:
        for service in services:
            service.run("generate", 2)
            assert service.finish() == 0
        report = tracer.report(send=None)
    report.assert_exact()
    assert report.calls_by_process("E2E execute") == {service.pid: 2 for service in services}


def test_each_pattern_needs_only_one_process(boss, any_target):
    patterns = [*WORK, "--py", "__main__:nothing"]
    with Child(["cat"], stdin=subprocess.PIPE) as idle:
        with Tracer(listed([boss, any_target, idle]), *patterns) as tracer:
            boss.run("labour", 3)
            any_target.run("call_nothing", 4)
            report = tracer.report()
        assert report.calls() == {"work": 3, "nothing": 4}
        assert [note for note in report["notes"] if f"{idle.pid} does not run CPython" in note]
        assert len(report["notes"]) == 1
    result = execprof("-p", listed([boss, any_target]), "--py", "__main__:nothnig", "-d", 0.01)
    assert result.returncode == 1 and "did you mean __main__:nothing" in result.stderr


def test_intervals_metrics_and_the_timeline(services, metrics, tmp_path):
    outputs = ["--interval", 0.05, "--metrics", metrics, "--trace", tmp_path / "timeline"]
    made = {service.pid: 3 * times for times, service in enumerate(services, 4)}
    with Tracer(listed(services), *EXACTLY, *outputs) as tracer:
        for service in services:
            service.run("generate", made[service.pid] // 3, 10)
            service.finish()
        *intervals, whole = (Report(json.loads(line)) for line in tracer.text(None).splitlines())
    assert whole.calls_by_process("component/unet") == made
    assert sum(part.calls("Painter").get("component/unet", 0) for part in intervals) == 27
    counts = r'_count\{pid="(\d+)".*stage="component/unet"\} (\d+)'
    assert {int(p): int(n) for p, n in re.findall(counts, metrics.read_text())} == made
    assert metrics.read_text().count("# TYPE execprof_call_duration_seconds ") == 1
    events = json.loads((tmp_path / "timeline").read_text())
    begun = [event["pid"] for event in events if event.get("name") == "component/unet"]
    assert {pid: begun.count(pid) for pid in made} == made


def test_intervals_do_not_repeat_a_process_that_has_ended(services, any_target):
    first = services[0]
    with Tracer(listed([first, any_target]), *EXACTLY, "--interval", 0.05) as tracer:
        first.run("generate", 4, 10)
        first.finish()
        lines = tracer.printed().count("\n")
        wait_until(lambda: tracer.printed().count("\n") > lines + 10)
        *intervals, _ = (Report(json.loads(line)) for line in tracer.text().splitlines())
    assert sum(part.calls("Painter").get("component/unet", 0) for part in intervals) == 12


def test_each_process_has_its_own_warm_up(services):
    with Tracer(listed(services), *EXACTLY, "--skip", 2) as tracer:
        services[0].run("generate", 5)
        services[1].run("generate", 1)
        report = tracer.report()
    assert report.calls_by_process("E2E execute") == {services[0].pid: 3}
    assert report["notes"] == []


def test_the_live_view(services, tmp_path):
    with Terminal(tmp_path / "tmux", 100, 30) as terminal:
        terminal.profile(listed(services), " ".join(EXACTLY))
        terminal.expect(r"^2 processes")
        for times, service in enumerate(services, 1):
            service.run("generate", times)
        terminal.expect(r"^component/unet +9 ")
        terminal.type("Enter")
        terminal.expect(rf"By process.*^process {services[1].pid} +6 ")
        terminal.type("6")
        terminal.expect(rf"Processes.*^ *{services[1].pid} +[\d.]+ +2 .*Threads")
        terminal.type("r")
        terminal.expect(r"^total 0.000")


# --- --follow ---


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_workers_that_are_there_at_the_attach(boss, method):
    pids = boss.run("hire", method, 2)
    pristine = [code_of(pid) for pid in pids]
    with Tracer(boss.pid, "--follow", *WORK) as tracer:
        made = order(boss, "labour", 50)
        report = tracer.report()
    report.assert_exact()
    assert report.calls_by_process("work") == made
    assert [code_of(pid) for pid in pids] == pristine


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_workers_that_start_later(python, follow, metrics, method):
    with (
        Target(python, WORKLOADS / "workers.py") as boss,
        Tracer(boss.pid, *follow, *WORK, *IMPORTED) as tracer,
    ):
        await_probes(metrics, boss.run("hire", method) + boss.run("hire_from_thread", method))
        made, imported = order(boss, "labour", 50), order(boss, "import_and_labour", 7)
        assert boss.run("dismiss") == [0, 0]
        report = tracer.report()
    assert report.calls_by_process("work") == made
    assert report.calls_by_process("rgb_to_yiq") == imported
    assert report.marked().keys() <= {"work"}
    if method == "fork":  # it could have called at once
        assert report.marked() == {"work": "late"}
        assert any("ran unseen for up to" in note for note in report["notes"])


def test_a_shell_in_between_and_a_fork_that_calls_exec(boss, follow):
    with Tracer(boss.pid, *follow, *IMPORTED) as tracer:
        made = dict([boss.run("run_through_shell", 5), boss.run("become", 6)])
        assert boss.answer() == 0
        assert tracer.report().calls_by_process("rgb_to_yiq") == made


def test_a_daemon_outlives_its_parents(boss, follow):
    with Tracer(boss.pid, *follow, *IMPORTED) as tracer:
        made = dict([boss.run("daemonise", 5)])
        assert tracer.report(send=None).calls_by_process("rgb_to_yiq") == made


def test_a_fork_that_is_gone_too_soon_marks_the_rows(boss):
    with Tracer(boss.pid, "--follow", *WORK) as tracer:
        boss.run("labour", 3)
        with tracer.stopped():
            boss.run("fork_briefly", 10)
        report = tracer.report()
    assert (report.calls(), report.marked()) == ({"work": 3}, {"work": "late"})
    assert any("before they could be traced" in note for note in report["notes"])


@pytest.mark.usefixtures("priority")
def test_tools_that_come_and_go_mark_nothing(boss):
    with Tracer(boss.pid, "--follow", *WORK) as tracer:
        boss.run("run_tools", 200)
        boss.run("labour", 3)
        wait_until(lambda: len(os.listdir(f"/proc/{tracer.pid}/task")) <= 5)
        report = tracer.report()
    report.assert_exact()
    assert (report.calls(), len(report["processes"])) == ({"work": 3}, 1)


def test_a_workers_driver_is_probed_before_it_is_loaded(any_python, stand_in, follow, tmp_path):
    driver = {"LD_LIBRARY_PATH": str(stand_in.directory), "LIBRARY": "libcuda.so.1"}
    command = ["sh", "-c", '"$@"; true', "sh", any_python, WORKLOADS / "workers.py"]
    report = trace_command(
        tmp_path, [*follow, *WORK], *command, "call_library", 4, env=os.environ | driver
    )
    assert report.calls() == {"cuStreamSynchronize": 4, "work": 4}
    assert report.row("cuStreamSynchronize")["coverage"] == "exact"


def test_without_follow_it_is_said(boss):
    boss.run("hire", "spawn")
    with Tracer(boss.pid, *WORK, "--interval", 0.05) as tracer:
        order(boss, "labour", 5)
        wait_until(lambda: "--follow traces them too" in tracer.printed())
    boss.run("dismiss")
    _, report = trace(boss, WORK, "fork_briefly", 5)
    assert not report.calls() and "only --follow traces" in report["notes"][-1]


def test_workers_that_are_gone_before_a_look_are_said_too(boss):
    with Tracer(boss.pid, *WORK) as tracer:
        boss.run("labour", 2)
        for _ in range(3):
            boss.run("fork_briefly", 5)
        report = tracer.report()
    assert report.calls() == {"work": 2}
    assert ["--follow traces them too" in note for note in report["notes"]].count(True) == 1


def test_a_preset_file_is_marked_for_a_missed_process_as_a_flag_is(tmp_path):
    (preset := tmp_path / "preset").write_text("whole native libc:exit")
    for arguments in (["--preset", preset], ["--native", "libc:exit"]):
        with (
            Target("sh", "-c", "echo 0; read line; /bin/true; echo 0; read line") as shell,
            Tracer(shell.pid, "--follow", *arguments) as tracer,
        ):
            with tracer.stopped():
                shell.run("go")
            assert tracer.report().marked() == {"exit": "late"}


def test_torchrun(follow, tmp_path):
    launcher = [TOOLS / "torchrun", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    launcher += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    options = [*follow, *EXACTLY, "--format", "json", "-o", tmp_path / "report"]
    result = execprof(*options, "--", *launcher, WORKLOADS / "workers.py", "be_a_rank", 2)
    assert result.returncode == 0, result.stderr
    made = dict(map(json.loads, result.stdout.splitlines()))
    report = Report(json.loads((tmp_path / "report").read_text()))
    assert report.calls_by_process("E2E execute") == made and sorted(made.values()) == [2, 3]
    assert len(report["processes"]) == 3  # the launcher has functions
    assert made[report["processes"][report["summary"]["straggler"]["process"]]["pid"]] == 3


def test_uv_run(any_python, tmp_path):
    launcher = [TOOLS / "uv", "run", "--offline", "--no-project", "--no-cache", any_python]
    with Target(*launcher, WORKLOADS / "workers.py", cwd=tmp_path) as uv:
        (child,) = children_of(uv.pid)
        assert_fails(execprof("-p", uv.pid, *WORK), "--follow", f"-p {child}")
        _, report = trace(uv, ["--follow", *WORK], "labour", 9)
        assert uv.finish() == 0
    report.assert_exact()
    assert (report["target"]["pid"], report.calls_by_process("work")) == (uv.pid, {child: 9})


def ask(path):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(path))
        connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
        return int(connection.makefile().read().split()[-1])


def test_gunicorn_and_its_restart_of_workers(follow, metrics, tmp_path):
    address, made = tmp_path / "socket", {}
    argv = [TOOLS / "gunicorn", "-w2", f"-bunix:{address}", f"--chdir={WORKLOADS}", "web"]

    def serve_twenty():
        for pid in [ask(address) for _ in range(20)]:
            made[pid] = made.get(pid, 0) + 3

    with Child(argv, stderr=subprocess.DEVNULL, env=os.environ | {"HOME": str(tmp_path)}) as master:
        wait_until(lambda: len(children_of(master.pid)) == 2)
        old = set(children_of(master.pid))
        with Tracer(master.pid, *follow, "--py", "web:step") as tracer:
            serve_twenty()
            master.process.send_signal(signal.SIGHUP)
            wait_until(lambda: len(new := set(children_of(master.pid))) == 2 and not new & old)
            await_probes(metrics, children_of(master.pid))
            serve_twenty()
            master.process.terminate()
            report = tracer.report(send=None)
    assert report.calls_by_process("step") == made and made.keys() - old


# --- A number that is given away ---

REUSE = """if True:
    import json, signal, sys
    from harness import WORKLOADS, Target, Tracer, code_of, os

    def start():
        return Target(sys.argv[1], WORKLOADS / "workers.py")

    with start() as boss, start() as other:
        with Tracer(f"{boss.pid},{other.pid}", "--py", "__main__:work", *sys.argv[2:]) as tracer:
            boss.run("labour", 3)
            tracer.process.send_signal(signal.SIGSTOP)
            os.waitpid(tracer.pid, os.WUNTRACED)
            number = boss.run("fork_briefly", 0) if sys.argv[2:] else boss.pid
            boss.finish()
            with open("/proc/sys/kernel/ns_last_pid", "w") as last:
                last.write(str(number - 1))
            with start() as stranger:
                pristine = code_of(stranger.pid)
                tracer.process.send_signal(signal.SIGCONT)
                for _ in range(20):
                    stranger.run("labour", 100)
                    other.run("run_tools", 1)
                untouched = code_of(stranger.pid) == pristine
                print(json.dumps([stranger.pid == number, untouched, tracer.report().calls()]))
"""


@pytest.mark.parametrize("arguments", [[], ["--follow"]], ids=["named", "child"])
def test_a_reused_pid_is_never_traced(any_python, arguments):
    """In a PID namespace of its own, where the next number can be chosen."""
    argv = ["unshare", "--pid", "--kill-child", "--mount-proc", sys.executable, "-c", REUSE]
    environment = os.environ | {"PYTHONPATH": str(WORKLOADS.parent)}
    answer = subprocess.check_output([*argv, any_python, *arguments], env=environment, timeout=100)
    assert json.loads(answer) == [True, True, {"work": 3}]


def test_two_that_follow_and_one_that_is_killed(boss, follow, metrics):
    with Tracer(boss.pid, *follow, *WORK) as first, Tracer(boss.pid, "--follow", *WORK) as second:
        await_probes(metrics, boss.run("hire", "spawn"))
        second.process.kill()
        made = order(boss, "labour", 10)
        assert first.report().calls_by_process("work") == made
    assert boss.run("hire", "fork") and boss.run("dismiss") == [0, 0]

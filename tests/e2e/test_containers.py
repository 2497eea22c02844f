"""Namespaces, files as they are really deployed, and the least privileges that work."""

import contextlib
import os
import shutil
import signal
import sys

import pytest

from harness import (
    EXACTLY,
    NOBODY,
    WORKLOADS,
    Child,
    Target,
    Tracer,
    as_user,
    assert_fails,
    await_probes,
    children_of,
    compile_workload,
    execprof,
)

PATTERNS = ["--py", "__main__:nothing", "--py", "__main__:waits", "--native", "libc:waitpid"]
CONTAINER = ["unshare", "--pid", "--kill-child", "--mount-proc"]
LEAST = ["bpf", "perfmon", "sys_ptrace", "dac_read_search"]
SYSTEM_PYTHON = "/usr/bin/python3"  # which any user can run


def assert_counts(target, pid, *arguments, **options):
    assert target.run("waits") == "paused"
    with Tracer(pid, *PATTERNS, *arguments, **options) as tracer:
        target.run("go")
        target.run("call_in_threads", 2, 100)
        target.run("call_in_child", 1)
        report = tracer.report()
    report.assert_exact()
    assert report.calls() == {"nothing": 205, "waitpid": 1}
    assert 0 < report.row("waits")["open_ns"] < report["duration_ns"]
    return report


@contextlib.contextmanager
def contained(directory, script, *namespaces):
    """functions.py as PID 1, started by a script that has a private tmpfs in $1."""
    script = f'mount -t tmpfs none "$1" && cd "$1" && {script} "$3"'
    shell = ["sh", "-c", script, "sh", directory, os.path.realpath(sys.executable)]
    with Target(*CONTAINER, *namespaces, *shell, WORKLOADS / "functions.py") as outer:
        yield outer, children_of(outer.pid)[0]


OVERLAY = (
    'mkdir lower upper work root && cp "$2" lower/python && '
    "mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work none root && exec root/python"
)
DEPLOYMENTS = {
    "renamed": "cp \"$2\" 'the  server\n(deleted)' && exec './the  server\n(deleted)'",
    "deleted": 'cp "$2" python && exec 3<python && rm python && exec /proc/self/fd/3',
    "through the loader": 'cp "$2" python && exec /lib64/ld-linux-x86-64.so.2 ./python',
    "on an overlay": OVERLAY,
    "with its own libc": (
        'cp /lib/x86_64-linux-gnu/libc.so.6 . && export LD_LIBRARY_PATH="$1" && exec "$2"'
    ),
}


@pytest.mark.parametrize("deployment", DEPLOYMENTS)
def test_from_the_host(deployment, tmp_path):
    with contained(tmp_path, DEPLOYMENTS[deployment]) as (target, pid):
        assert_counts(target, pid)


def test_into_a_user_namespace_with_a_clock_of_its_own(tmp_path):
    namespaces = ["--map-root-user", "--time", "--monotonic=100000"]
    with contained(tmp_path, OVERLAY.replace("-o ", "-o userxattr,"), *namespaces) as (target, pid):
        assert_counts(target, pid)


@pytest.mark.parametrize("clock", [[], ["unshare", "--time", "--monotonic=100000"]])
def test_from_inside(clock, tmp_path):
    with contained(tmp_path, 'exec "$2"') as (target, pid):
        inside = ["nsenter", f"--target={pid}", "--pid", "--mount", *clock]
        with Tracer(1, *PATTERNS, "--py", "__main__:returns", prefix=inside) as tracer:
            target.run("call_in_threads", 2, 100)
            clocks = target.run("call_timed", 2)["returns"]
            os.kill(children_of(tracer.pid)[0], signal.SIGINT)
            report = tracer.report(send=None)
    report.assert_exact()
    assert report.calls() == {"nothing": 200, "returns": 2}
    assert clocks["inside"] <= report.row("returns")["total_ns"] <= clocks["outside"]


def test_watchpoints_in_another_pid_namespace(any_python):
    with (
        Target(*CONTAINER, any_python, WORKLOADS / "service.py") as outer,
        Tracer(children_of(outer.pid)[0], "--preset=diffusers", "--engine=watch") as tracer,
    ):
        outer.run("generate", 10, 10)
        outer.run("generate_in_thread", 10)
        report = tracer.report()
    assert report["health"]["engine"] == "watch"
    report.assert_truthful({"Painter": {"E2E execute": 20, "component/unet": 60}})
    assert [thread["tid"] for thread in report["threads"]] == [1, 2]


def test_following_into_a_container(any_python, tmp_path):
    script = 'echo 0; read line; exec "$@"'
    with (
        Target("sh", "-c", script, "sh", *CONTAINER, any_python, WORKLOADS / "service.py") as shell,
        Tracer(shell.pid, "--follow", *EXACTLY, "--metrics", tmp_path / "metrics") as tracer,
    ):
        shell.run("go")
        (pid,) = children_of(shell.pid)
        await_probes(tmp_path / "metrics", [pid])
        shell.run("generate", 4)
        assert tracer.report().calls_by_process("E2E execute") == {pid: 4}


def test_a_file_that_an_overlay_has_copied_up_since(tmp_path):
    """The path, and the process's own link, then lead to a file that it has not mapped."""
    with contained(tmp_path, OVERLAY) as (target, pid):
        os.chmod(f"/proc/{pid}/root{tmp_path}/root/python", 0o700)
        result = execprof("-p", pid, "--py", "__main__:nothing", "-d", 0.01)
        if result.returncode:
            assert_fails(result, "probes do not reach", "restart")
        else:
            assert_counts(target, pid)


def test_the_proc_of_another_pid_namespace():
    assert_fails(execprof("-p", 1, prefix=["unshare", "--pid", "--fork"]), "/proc", "--mount-proc")


# --- Privileges ---


def least():
    """The kernel keeps the older kind of uprobe for SYS_ADMIN."""
    is_classic = "each takes about" in execprof("doctor").stdout
    return LEAST + ["sys_admin"] * is_classic


@pytest.mark.parametrize("owner", [0, 1234])
def test_the_least_capabilities(public, public_command, owner, engine):
    with Target(*as_user(owner), SYSTEM_PYTHON, public / "functions.py") as target:
        assert_counts(target, target.pid, prefix=as_user(NOBODY, *least()))


def test_they_are_enough_to_follow(public, public_command):
    with Target(SYSTEM_PYTHON, public / "functions.py") as target:
        worker = target.run("become_child")
        with Tracer(target.pid, "--follow", *PATTERNS, prefix=as_user(NOBODY, *least())) as tracer:
            target.run("call_nothing", 5)
            assert tracer.report().calls_by_process("nothing") == {worker: 5}


def test_ones_own_process_needs_two(public, public_command):
    prefix = as_user(NOBODY, *set(least()) - {"sys_ptrace", "dac_read_search"})
    with Target(*as_user(NOBODY), SYSTEM_PYTHON, public / "functions.py") as target:
        assert_counts(target, target.pid, prefix=prefix)


@pytest.mark.parametrize("missing", LEAST)
def test_each_of_them_is_needed_and_named(public, public_command, missing, tmp_path):
    prefix = as_user(NOBODY, *set(LEAST) - {missing})
    private = shutil.copy(SYSTEM_PYTHON, tmp_path / "python")
    with Target(private, public / "functions.py") as target:
        result = execprof("-p", target.pid, *PATTERNS, "-d", 0.01, prefix=prefix)
    assert_fails(result, missing.upper())


def test_a_deleted_file_needs_one_more(public_command, tmp_path):
    with contained(tmp_path, DEPLOYMENTS["deleted"]) as (target, pid):
        result = execprof("-p", pid, *PATTERNS, "-d", 0.01, prefix=as_user(NOBODY, *LEAST))
        assert_fails(result, "CHECKPOINT_RESTORE")
        assert_counts(target, pid, prefix=as_user(NOBODY, *least(), "checkpoint_restore"))


def test_root_in_a_user_namespace_is_told_to_go_outside():
    result = execprof("--", "true", prefix=["unshare", "--map-root-user"])
    assert_fails(result, "user namespace", "on the host")


# --- Other processors ---


def test_another_processor(any_target, tmp_path):
    (tmp_path / "arch").write_text("aarch64\n")
    script = 'mount --bind "$0" /proc/sys/kernel/arch && exec "$@"'
    prefix = ["unshare", "--mount", "sh", "-c", script, tmp_path / "arch"]
    assert_fails(execprof("-p", any_target.pid, *PATTERNS, prefix=prefix), "aarch64", "x86-64")


def test_a_32_bit_program(tmp_path):
    source = tmp_path / "pause.s"
    source.write_text(".globl _start\n_start: mov $29, %eax\nint $0x80\n")
    program = compile_workload("cc", source, tmp_path / "old", "-m32", "-nostdlib", "-static")
    with Child([program]) as child:
        assert_fails(execprof("-p", child.pid, "--native", "_start"), "not a program for x86-64")

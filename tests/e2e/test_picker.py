"""With no process named, the command lists those that look like inference, and traces one.

Each test runs it in a PID namespace of its own, so it sees only the processes that the test starts.
"""

import re
import shlex
import subprocess
import sys

import pytest

import harness
from harness import NOBODY, Target, as_user, children_of, execprof
from terminal import Terminal

ID = "0123456789ab" + "c" * 52
# Maps the files that FILES names, fills 64 MiB, and spins if it is told to.
SERVER = """
import mmap, os, sys
maps = [mmap.mmap(os.open(path, os.O_RDONLY), 0, prot=mmap.PROT_READ)
        for path in os.environ["FILES"].split()]
ballast = b"x" * (64 << 20)
def spin():
    while True: pass
print(os.getpid(), flush=True)
spin() if "--busy" in sys.argv else sys.stdin.read()
"""


class Host:
    """A PID namespace. Its processes end with it."""

    def __init__(self, init, directory):
        (pid,) = children_of(init.pid)
        self.enter = ["nsenter", "--target", pid, "--pid", "--mount"]
        self.directory, self.started = directory, []

    def start(self, *argv, **options):
        self.started.append(Target(*self.enter, *argv, **options))
        return self.started[-1]

    def serve(self, files, *arguments, prefix=(), script="serve.py"):
        """Returns its PID in the namespace."""
        for name in files:
            (self.directory / name).parent.mkdir(parents=True, exist_ok=True)
            (self.directory / name).write_text("not empty")
        (self.directory / script).write_text(SERVER)
        variable = "FILES=" + " ".join(str(self.directory / name) for name in files)
        python = "/usr/bin/python3"
        return self.start(
            *prefix, "env", variable, python, self.directory / script, *arguments
        ).hello

    def rows(self, result=None):
        result = result or execprof(prefix=self.enter)
        lines = re.findall(r"^ *(\d+)  (.*)", result.stdout, re.M)
        return {int(pid): re.split("  +", cells) for pid, cells in lines}


@pytest.fixture
def host(public):
    isolated = ["unshare", "--pid", "--mount-proc", "--kill-child"]
    with Target(*isolated, "sh", "-c", "echo 0; exec cat") as init:
        made = Host(init, public)
        yield made
    for each in made.started:
        each.__exit__(None, None, None)


def test_the_list_has_each_framework_and_nothing_else(host):
    nothing = execprof(prefix=host.enter)
    assert (nothing.returncode, nothing.stderr) == (0, "") and "No process" in nothing.stdout
    torch = "torch/lib/libtorch_cpu.so"
    expected = {
        host.serve([torch]): ["PyTorch", "-"],
        host.serve([torch, "vllm/_C.abi3.so", "libcuda.so.580.1"]): ["vLLM", "yes"],
        host.serve(["libcuda.so.1"]): ["-", "yes"],
        host.serve(["model.pte"]): ["ExecuTorch", "-"],
    }
    host.serve(["libcudart.so.13", "libtorch.txt"], "--model", torch)
    assert {pid: cells[:2] for pid, cells in host.rows().items()} == expected


def test_real_pytorch(host):
    script = "import os, sys, torch; print(os.getpid(), flush=True); sys.stdin.read()"
    pid = host.start(sys.executable, "-c", script).hello
    assert host.rows()[pid][0] == "PyTorch"


@pytest.mark.usefixtures("priority")
def test_cpu_memory_and_a_command_without_values(host):
    idle = host.serve(["a.gguf"], "--hf-token", "SECRET", "SECRET", script="\x1b[2J.py")
    busy = host.serve(["a.gguf"], "--busy")
    rows = host.rows()
    assert list(rows) == [busy, idle]
    assert 0 == int(rows[idle][3][:-1]) < int(rows[busy][3][:-1]) <= 105
    status = subprocess.check_output([*map(str, host.enter), "cat", f"/proc/{idle}/status"])
    assert rows[idle][4] == f"{int(re.search(rb'VmRSS:.(.*) kB', status)[1]) >> 10} MiB"
    assert rows[idle][5] == f"/usr/bin/python3 {host.directory}/\\x1b[2J.py --hf-token ..."


def test_containers(host):
    plain = host.serve(["a.gguf"])
    host.serve(["b.pte"], prefix=["unshare", "--pid", "--fork"])
    named = host.serve(["libHalide.so"])
    (cgroup := host.directory / "cgroup").write_text(f"0::/system.slice/docker-{ID}.scope\n")
    subprocess.run(
        [*map(str, host.enter), "mount", "--bind", cgroup, f"/proc/{named}/cgroup"], check=True
    )
    rows = host.rows()
    assert (rows.pop(plain)[2], rows.pop(named)[2]) == ("-", ID[:12])
    assert [cells[2] for cells in rows.values()] == ["yes"]


def test_without_privileges_it_lists_ones_own_and_gives_the_sudo_line(host, public_command):
    own = host.serve(["a.gguf"], prefix=as_user(NOBODY))
    host.serve(["a.gguf"])
    result = execprof(prefix=[*host.enter, *as_user(NOBODY)])
    assert list(host.rows(result)) == [own] and "2 more could not be looked into" in result.stdout
    assert result.returncode == 1 and result.stderr.endswith(f"\n  sudo {harness.COMMAND}\n")


@pytest.fixture
def terminal(tmp_path):
    with Terminal(tmp_path / "socket") as opened:
        yield opened


def open_list(terminal, host, arguments=""):
    line = shlex.join(map(str, [*host.enter, harness.COMMAND]))
    terminal.type(f"{line} {arguments}; echo status=$?", "Enter")
    terminal.expect("^Processes that look like inference.*Enter trace")


def selected(terminal):
    lines = (text for _, x, text, style in terminal.runs() if not x and style.background == "blue")
    return next((int(text.split()[0]) for text in lines), None)


def test_enter_traces_the_process_under_the_cursor(host, terminal):
    pids = {host.serve(["libtorch.so"], "--busy"), host.serve(["a.gguf"], "--busy")}
    open_list(terminal, host, "--unit us")
    first = selected(terminal)
    terminal.type("Down")
    harness.wait_until(lambda: selected(terminal) != first)
    assert {first, (second := selected(terminal))} == pids
    terminal.type("Enter")
    terminal.expect(rf"^PID {second}  Python .* us\b.*^Hottest: spin")
    terminal.type("q")
    terminal.expect(rf"^Process {second}: .*^status=0", terminal.history)


def test_enter_traces_no_other_once_that_process_has_ended(host, terminal):
    open_list(terminal, host)
    terminal.expect("^No process looks like inference")
    first = host.serve(["a.gguf"])
    harness.wait_until(lambda: selected(terminal) == first)
    second = host.serve(["b.pte"])
    host.started[0].finish()
    terminal.expect(rf"inference: 1\n.*^ *{second}  ExecuTorch")
    assert selected(terminal) is None
    terminal.type("Enter", "j")
    harness.wait_until(lambda: selected(terminal) == second)
    terminal.type("q")
    assert "Process " not in terminal.expect(r"\A.*^status=0", terminal.history)[0]

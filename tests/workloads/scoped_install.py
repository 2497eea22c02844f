"""Counts calls with the installed command, and then with a Scope. It needs only Python."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import execprof

CALLS = 7
OPTIONS = ["--py", "__main__:step", "--engine", "uprobe", "--format", "json"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def step():
    return sum(range(1000))


def work():
    for _ in range(CALLS):
        step()


def count_with_the_command():
    command = Path(sys.executable).with_name("execprof-bpf")
    with subprocess.Popen([sys.executable, __file__, "child"], **PIPES) as child:
        child.stdout.readline()
        with subprocess.Popen([command, "-p", str(child.pid), *OPTIONS], **PIPES) as tracer:
            said = tracer.stderr.readline()
            assert said.startswith(b"execprof-bpf: tracing"), said
            child.stdin.write(b"\n")
            child.stdin.flush()
            child.stdout.readline()
            tracer.send_signal(signal.SIGINT)
            return json.loads(tracer.communicate()[0])["methods"][0]["calls"]


def count_with_a_scope():
    with execprof.Scope(py="__main__:step", engine="uprobe") as scope:
        work()
    return scope.stats().methods[0].calls


if sys.argv[1:]:
    print("ready", flush=True)
    input()
    work()
    print("done", flush=True)
    sys.stdin.read()
else:
    counts = count_with_the_command(), count_with_a_scope()
    assert counts == (CALLS, CALLS), counts

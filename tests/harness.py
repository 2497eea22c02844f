"""Starting workloads and the profiler, for the end-to-end tests and the benchmarks."""

import collections
import contextlib
import json
import os
import re
import select
import signal
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORKLOADS = ROOT / "tests" / "workloads"
COMMAND = os.environ.get("EXECPROF", str(ROOT / "build" / "execprof-bpf"))
PATIENCE = 120  # seconds; only a hang gets near it
PRESET = ["--preset", "diffusers"]
EXACTLY = [*PRESET, "--engine", "uprobe"]  # a watchpoint may be armed late, and mark a row
# A name with all that could be taken for more than text, and how every format must show it.
HOSTILE = '=1+1\x1b[2J",\\\n\u202e\udc80}é'
HOSTILE_SHOWN = '=1+1\\x1b[2J",\\\\x0a\\xe2\\x80\\xae\\xed\\xb2\\x80}é'
ENGINE = []  # arguments that come before a trace's own, for the tests that run under each engine
NOBODY = 65534

os.environ.pop("SUDO_UID", None)  # or commands would run as whoever started the tests


def read_line(pipe):
    """One line from an unbuffered pipe, or "" at its end."""
    line = b""
    while not line.endswith(b"\n"):
        assert select.select([pipe], [], [], PATIENCE)[0], f"no line came after {line!r}"
        byte = pipe.read(1)
        if not byte:
            break
        line += byte
    return line.decode()


def wait_until(condition, seconds=PATIENCE / 4):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.05)
    return result


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def resident_mib(pid, field="VmRSS"):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def code_of(pid, wanted=lambda path: True):
    """The bytes of the code that the process has mapped from files."""
    with open(f"/proc/{pid}/mem", "rb", 0) as memory:
        code = []
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            if "r-xp" in line and "/" in line and wanted(line.rpartition("/")[2]):
                start, end = (int(address, 16) for address in line.split()[0].split("-"))
                memory.seek(start)
                code.append(memory.read(end - start))
        return code


def breakpoints(pid):
    """A number that rises and falls with that of the probes in the interpreter."""
    interpreter = code_of(pid, lambda name: name.startswith(("python", "libpython")))
    return sum(part.count(0xCC) for part in interpreter)


def await_probes(metrics, pids):
    """Until the file of --metrics names these processes, which then have their probes."""
    wait_until(lambda: metrics.exists() and all(f'pid="{p}"' in metrics.read_text() for p in pids))


def children_of(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for path in lists for child in path.read_text().split()]


def renice(pid, niceness):
    """Sets the niceness of each thread of a process and of its descendants."""
    with contextlib.suppress(ProcessLookupError, FileNotFoundError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            os.setpriority(os.PRIO_PROCESS, int(thread), niceness)
        for child in children_of(pid):
            renice(child, niceness)


def as_user(uid, *capabilities):
    """A prefix for a command."""
    granted = "".join(f",+{name}" for name in capabilities)
    ids = [f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]
    return ["setpriv", *ids, f"--inh-caps=-all{granted}", f"--ambient-caps=-all{granted}"]


class Child:
    """A process that is gone when its `with` block ends."""

    def __init__(self, argv, **options):
        self.process = subprocess.Popen([str(word) for word in argv], bufsize=0, **options)
        self.pid = self.process.pid

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.__exit__(*exception)


class Target(Child):
    """A workload. It says that it is ready, then answers each line with a line of JSON."""

    def __init__(self, *argv, **options):
        super().__init__(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
        self.hello = self.answer()

    def begin(self, *words):
        self.process.stdin.write(" ".join(map(str, words)).encode() + b"\n")

    def answer(self):
        line = read_line(self.process.stdout)
        assert line, f"the workload ended with status {self.process.wait()}"
        return json.loads(line)

    def run(self, *words):
        self.begin(*words)
        return self.answer()

    def finish(self):
        self.process.stdin.close()
        return self.process.wait(PATIENCE)


def is_callee(name):
    """Whether it is none of the preset's rows. Which callees take over 1% varies."""
    stage = (
        r"E2E execute|component/.*|(scheduler|image_processor|video_processor)\..*|encode_prompt"
        r"|prepare_(image|latents)|retrieve_timesteps|_unpack_latents|maybe_free_model_hooks"
    )
    return not re.fullmatch(stage, name)


class Report(dict):
    """A JSON report."""

    @classmethod
    def load(cls, path):
        return cls(json.loads(path.read_text()))

    @property
    def rows(self):
        """A component that is among the methods too is here once."""
        methods = [row for row in self["methods"] if row not in self["components"]]
        return self["components"] + methods + self["cuda"]

    def row(self, name, **others):
        rows = [r for r in self.rows if (r | others | {"name": name}) == r]
        assert len(rows) == 1, (name, others, self)
        return rows[0]

    def calls(self, pipeline=None):
        """The number of calls in each of the pipeline's rows that has any."""
        return {
            r["name"]: r["calls"] for r in self.rows if r["pipeline"] == pipeline and r["calls"]
        }

    def stages(self, pipeline):
        """The same, without the rows that direct callees get unasked."""
        return {name: calls for name, calls in self.calls(pipeline).items() if not is_callee(name)}

    def calls_by_process(self, name):
        pairs = zip(self["processes"], self.row(name)["by_process"], strict=True)
        return {process["pid"]: part["calls"] for process, part in pairs if part["calls"]}

    def marked(self):
        return {row["name"]: row["coverage"] for row in self.rows if row["coverage"] != "exact"}

    def module(self, name):
        (row,) = (row for row in self["modules"] if row["name"] == name)
        return row

    def module_calls(self, pipeline=None):
        rows = (row for row in self["modules"] if row["pipeline"] == pipeline)
        return {row["name"]: row["calls"] for row in rows if row["calls"]}

    def assert_truthful(self, truth, may_be_marked=()):
        """Given calls by pipeline and name: each row is exact, or is listed and is marked."""
        assert self["health"]["lost_events"] == 0, self["health"]
        assert not any(name.startswith("component/") for name in may_be_marked)
        for pipeline, rows in truth.items():
            for name, calls in rows.items():
                row = self.row(name, pipeline=pipeline)
                seen = (pipeline, name, row["calls"], row["coverage"], self["notes"])
                if row["coverage"] != "exact" and name in may_be_marked:
                    assert row["calls"] <= calls, seen
                else:
                    assert (row["calls"], row["coverage"]) == (calls, "exact"), (calls, seen)

    def assert_compiles(self, records):
        """Given Dynamo's own. Its clock runs inside ours."""

        def key(function, line, failed, reason):
            """Our reasons leave out the strings that a guard compares with."""
            reason = reason and re.sub(r"== '.*", "== '", reason)
            return function.rpartition(".")[2], line, failed or reason

        counts, times = collections.Counter(), collections.Counter()
        for each in self["compiles"]:
            like = key(each["function"], each["line"], each["kind"] == "failed", each["reason"])
            counts[like] += each["count"]
            times[like] += each["total_ns"]
        for each in records:
            like = key(each["function"], each["line"], each["failed"], each["reason"])
            counts[like] -= 1
            times[like] -= each["ns"]
        assert not any(counts.values()) and all(ns > 0 for ns in times.values()), (counts, times)

    def assert_exact(self):
        rows = self.rows + self["modules"]
        marked = {row["name"]: row["coverage"] for row in rows if row["coverage"] != "exact"}
        assert rows and not marked, json.dumps([marked, self["notes"][-1:]])
        assert self["health"]["lost_events"] == 0


class Tracer(Child):
    """The profiler, attached and counting."""

    def __init__(self, pid, *arguments, report_format="json", prefix=()):
        self.output = tempfile.TemporaryFile()  # noqa: SIM115 (closed in __exit__)
        argv = [*prefix, COMMAND, "-p", pid, "--format", report_format, *ENGINE, *arguments]
        super().__init__(argv, stdin=subprocess.DEVNULL, stdout=self.output, stderr=subprocess.PIPE)
        self.messages = ""
        while not (line := read_line(self.process.stderr)).startswith("execprof-bpf: tracing"):
            assert line, f"it did not attach: {self.messages}"
            self.messages += line

    def __exit__(self, *exception):
        super().__exit__(*exception)
        self.output.close()

    def text(self, send=signal.SIGINT, status=0):
        if send:
            self.process.send_signal(send)
        self.messages += self.process.communicate(timeout=PATIENCE)[1].decode()
        assert self.process.returncode == status, self.messages
        return self.printed()

    @contextlib.contextmanager
    def stopped(self):
        self.process.send_signal(signal.SIGSTOP)
        os.waitpid(self.pid, os.WUNTRACED)
        yield
        self.process.send_signal(signal.SIGCONT)

    def printed(self):
        return os.pread(self.output.fileno(), 1 << 26, 0).decode()

    def report(self, send=signal.SIGINT, status=0):
        return Report(json.loads(self.text(send, status)))


def trace(target, arguments, *request):
    """Has the target run one request under the profiler. Returns its answer and the report."""
    with Tracer(target.pid, *arguments) as tracer:
        return target.run(*request), tracer.report()


def execprof(*arguments, prefix=(), **options):
    """Runs the profiler to its end."""
    argv = [str(word) for word in (*prefix, COMMAND, *arguments)]
    options = {"stdout": subprocess.PIPE, "input": ""} | options
    return subprocess.run(argv, stderr=subprocess.PIPE, text=True, timeout=PATIENCE, **options)


def assert_fails(result, *phrases, status=1):
    assert (result.returncode, result.stdout) == (status, "")
    assert "execprof-bpf: tracing" not in result.stderr
    for phrase in phrases:
        assert phrase in result.stderr


def trace_command(directory, arguments, *command, status=0, **options):
    path = directory / "report.json"
    result = execprof(
        *ENGINE, *arguments, "--format", "json", "-o", path, "--", *command, **options
    )
    assert result.returncode == status, result.stderr
    return Report.load(path)


@contextlib.contextmanager
def small_disk(directory, kilobytes):
    directory.mkdir()
    subprocess.run(
        ["mount", "-t", "tmpfs", "-o", f"size={kilobytes}k", "none", directory], check=True
    )
    try:
        yield directory
    finally:
        subprocess.run(["umount", "--lazy", directory], check=True)


def fill(directory):
    with open(directory / "ballast", "wb", 0) as ballast, contextlib.suppress(OSError):
        while True:
            ballast.write(bytes(4096))


def elsewhere(path):
    """A copy of a saved report, as if from another host. One report is never merged twice."""
    report = json.loads(path.read_text())
    report["target"]["host"] = "elsewhere"
    (copy := path.with_suffix(".elsewhere")).write_text(json.dumps(report))
    return copy


def call_named(name):
    """The request of workloads/functions.py that calls a function of this name in module made."""
    return "call_named", "-".join(f"{ord(c):x}" for c in name)


def repeated(flag, *values):
    return [word for value in values for word in (flag, value)]


def compile_workload(compiler, source, output, *flags):
    subprocess.run([compiler, WORKLOADS / source, "-o", output, *map(str, flags)], check=True)
    return output


def compile_many(directory, count):
    """A program that answers a number by calling many_00000 and all its like that many times."""
    names = [f"many_{number:05}" for number in range(count)]
    body = "push %rbp; pop %rbp; ret"
    lines = [f".type {n}, @function; {n}: {body}; .size {n}, . - {n}" for n in names]
    lines += [".globl near_step; near_step:", *(f"call {name}" for name in names), "ret"]
    (directory / "many.s").write_text("\n".join([*lines, '.section .note.GNU-stack, ""\n']))
    return compile_workload("cc", "plain.c", directory / "many", "-pthread", directory / "many.s")

"""The manual's commands run, and its links lead somewhere."""

import json
import os
import re
import subprocess
import sys

import pytest

from harness import COMMAND, PATIENCE, ROOT, WORKLOADS, Target, trace_command

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SCRIPT = """
import sys
from pipeline_shapes import DiffusionPipeline

class Worker(DiffusionPipeline):
    def __call__(self): self.step()
    def step(self): pass

worker = Worker()
worker()
print("null", flush=True)
sys.stdin.read()
"""


def lines_of(page):
    blocks = re.findall(r"^```\w*\n(.*?)^```", page.read_text(), re.M | re.S)
    return [line for block in blocks for line in block.splitlines()]


def commands():
    """Without the synopses, whose brackets and capitals stand for more."""
    for line in (line for page in PAGES for line in lines_of(page)):
        found = re.match(r"(?:\$ )?(?:sudo )?(?:build/)?execprof-bpf (.*?)(?:  +\S.*)?$", line)
        if found and "[" not in found[1]:
            yield found[1]


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    """A directory with the files, programs and processes that the commands name."""
    home = tmp_path_factory.mktemp("docs")
    for name in ("generate.py", "serve.py"):
        (home / name).write_text(SCRIPT)
    (home / "examples").symlink_to(ROOT / "examples")
    env = os.environ | {"PYTHONPATH": str(WORKLOADS)}
    with (
        Target(sys.executable, home / "serve.py", env=env) as first,
        Target(sys.executable, home / "serve.py", env=env) as second,
    ):
        command = sys.executable, home / "serve.py"
        saved = json.dumps(trace_command(home, ["--py", "__main__:Worker.*"], *command, env=env))
        for name, does in {
            "docker": f"echo {first.pid}",
            "pgrep": f"echo {first.pid}",
            "python": f'exec {sys.executable} "$@"',
            "torchrun": f'{sys.executable} "$3"',
        }.items():
            (home / name).write_text(f"#!/bin/sh\n{does}\n")
            (home / name).chmod(0o755)
        env["PATH"] = f"{home}:{env['PATH']}"

        def run(arguments):
            for name in ("run", "old", "new", "rank0", "rank1"):
                (home / f"{name}.json").write_text(saved)
            for pattern, ours in [
                ("PID|4242", first.pid),
                ("4243", second.pid),
                (r"/var/\S*/", ""),
            ]:
                arguments = re.sub(pattern, str(ours), arguments, count=1)
            brief = " -d 0.05" * arguments.startswith(("-p", "--follow -p"))
            options = {"cwd": home, "env": env, "timeout": PATIENCE, "input": ""}
            line = f"{COMMAND} {arguments}{brief}"
            return subprocess.run(line, shell=True, capture_output=True, text=True, **options)

        yield run


@pytest.mark.parametrize("arguments", list(commands()))
def test_a_command_runs(shell, arguments):
    result = shell(arguments)
    # These processes lack what some of the commands are for.
    lacking = {"inspect": "torch", "--dump-tensors": "no tensor", "libfoo": "is not loaded"}
    lacking["--engine sample"] = "all threads have been idle"
    reasons = [reason for word, reason in lacking.items() if word in arguments]
    assert result.returncode == 0 or any(each in result.stderr for each in reasons), result.stderr


def test_make_has_the_targets():
    targets = {
        name
        for page in PAGES
        for name in re.findall(r"(?:`|^|sudo )make ([a-z][\w-]+)", page.read_text(), re.M)
    }
    rules = "".join(path.read_text() for path in [ROOT / "Makefile", *ROOT.glob("tests/*/*.mk")])
    assert len(targets) > 15 and [t for t in targets if not re.search(rf"^{t}:", rules, re.M)] == []


def anchors_of(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors_of(target)), link
    assert page.name == "README.md" or f"(docs/{page.name})" in PAGES[0].read_text()

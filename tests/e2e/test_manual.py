"""The man page, the manual and the completion keep up with the command's flags and keys."""

import os
import re
import subprocess
from pathlib import Path

from harness import COMMAND, ROOT, execprof
from terminal import Terminal


def flags():
    return re.findall(r"^  (?:-., |    )(--\S+(?: \S+)?)", execprof("--help").stdout, re.M)


def keys():
    table = (ROOT / "tui/keys.c").read_text()
    return re.findall(r'^\t\{ \{ .* \}, "([^"]+)", (?:NULL|")', table, re.M)


def test_the_man_page_has_every_flag_and_key():
    argv = ["groff", "-man", "-Tascii", "-P-cbou", "-ww", ROOT / "docs/execprof-bpf.1"]
    page = subprocess.run(argv, capture_output=True, text=True, check=True)
    assert page.stderr == ""
    assert len(flags()) > 20 and [flag for flag in flags() if flag not in page.stdout] == []
    section = page.stdout.partition("\nKEYS\n")[2].partition("\nREADING")[0]
    listed = ", ".join(re.findall(r"^ {3,7}(\S+(?: \S+)*)", section, re.M))
    assert len(keys()) > 15 and [key for key in keys() if key not in listed] == []
    assert execprof("--version").stdout.strip() in page.stdout


def test_the_manual_has_every_flag_and_key():
    manual = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    assert [flag for flag in flags() if flag.split()[0] not in manual] == []
    view = (ROOT / "docs/usage.md").read_text().partition("\n## The live view\n")[2]
    view = view.partition("\n## ")[0]
    assert [key for words in keys() for key in words.split() if f"`{key}`" not in view] == []


def test_completion(tmp_path, tmp_path_factory):
    (tmp_path / "first.json").touch()
    with Terminal(tmp_path_factory.mktemp("tmux") / "socket", 200) as terminal:
        terminal.expect(r"^\$$")
        terminal.type(f"PATH={Path(COMMAND).parent}:$PATH; cd {tmp_path}", "Enter")
        terminal.type(f". {ROOT}/user/cli/completion.bash; echo ready$?", "Enter")
        # Until the prompt is back, the terminal takes a Tab for text.
        terminal.expect(r"^ready0\n\$$")
        for typed, completed in [
            ("rep", "report"),
            ("report fi", "report first.json"),
            ("diff a b --fail", "diff a b --fail-above"),
            ("--format c", "--format csv"),
            ("--engine=w", "--engine=watch"),
            ("--preset d", "--preset diffusers"),
            ("--no-tui --met", "--no-tui --metrics"),
            ("-o f", "-o first.json"),
            (f"-p {os.getpid()}", f"-p {os.getpid()}"),
            ("--blocking -- sha256s", "--blocking -- sha256sum"),
        ]:
            terminal.type("C-u", f"execprof-bpf {typed}", "Tab", "@")
            terminal.expect(rf"^\$ execprof-bpf {completed} ?@$")

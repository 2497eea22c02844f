"""The live view, typed into and read from a real terminal."""

import re
import subprocess
import sys
import time

import pytest

from harness import COMMAND, ROOT, wait_until
from stand_in import generation, script

PATTERNS = "--py __main__:nothing --py __main__:returns --py '__main__:*waits'"


class Terminal:
    def __init__(self, socket):
        self.socket = socket
        self.tmux("new-session", "-d", "-x", 80, "-y", 24, "PS1='$ ' LANG=C.UTF-8 bash --norc")

    def tmux(self, *words):
        argv = ["tmux", "-u", "-f", "/dev/null", "-S", self.socket, *map(str, words)]
        return subprocess.check_output(argv, text=True)

    def type(self, *keys):
        self.tmux("send-keys", *keys)

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def history(self):
        return self.tmux("capture-pane", "-p", "-J", "-S", "-")

    def expect(self, pattern, read=None):
        try:
            return wait_until(lambda: re.search(pattern, (read or self.screen)(), re.M | re.S))
        except AssertionError:
            pytest.fail(f"{pattern!r} is not on the screen:\n{self.screen()}")

    def profile(self, pid, arguments=PATTERNS, environment=""):
        self.type(f"{environment} {COMMAND} -p {pid} {arguments}; echo status=$?", "Enter")


@pytest.fixture
def terminal(tmp_path_factory):
    started = Terminal(tmp_path_factory.mktemp("tmux") / "socket")
    yield started
    started.tmux("kill-server")


@pytest.fixture
def view(terminal, any_target):
    """The view, open, with calls in two rows."""
    terminal.type("modes=$(stty -g)", "Enter")
    terminal.profile(any_target.pid, environment="LINES=24 COLUMNS=80")
    terminal.expect(r"^Methods \(ms\) +calls +total")
    any_target.run("call_timed", 2)
    any_target.run("call_nothing", 7)
    terminal.expect(r"^returns +2 .*^nothing +7 ")
    return terminal


def test_it_refreshes_and_pauses(view, any_target):
    any_target.run("call_nothing", 10)
    view.expect(r"^nothing +17 ")
    view.type("Space")
    view.expect("^PAUSED")
    any_target.run("call_nothing", 10)
    time.sleep(1)
    view.expect(r"^nothing +17 ")
    view.type("Space")
    view.expect(r"^nothing +27 ")


def test_it_sorts(view):
    view.type("<")
    view.expect(r"callsv.*^nothing .*^returns ")
    view.type("I")
    view.expect(r"calls\^.*^returns .*^nothing ")
    view.type("I", "<")
    view.expect(r"^calls_waits .*^nothing .*^returns .*^waits ")


def test_it_shows_what_is_running_and_for_how_long(view, any_target):
    def age():
        pattern = rf"^Running {any_target.pid}: calls_waits [\d.]+ ms > waits ([\d.]+) ms"
        return float(view.expect(pattern)[1])

    view.expect("^Running: nothing")
    any_target.run("calls_waits")
    first = age()
    wait_until(lambda: age() > first + 400)
    any_target.run("go")
    view.expect("^Running: nothing")


def test_it_follows_the_size_of_the_terminal(view, any_target):
    for columns, lines in [(1, 1), (7, 3), (30, 8)]:
        view.tmux("resize-window", "-x", columns, "-y", lines)
        any_target.run("call_nothing", 1)
        time.sleep(0.2)
    view.expect(r"^returns +2")
    assert "self" not in view.screen()
    view.type("j")
    view.expect(r"^nothing +10")
    view.tmux("resize-window", "-x", 150, "-y", 40)
    view.expect(r"avg +share +self +min +~p50 +~p99 +max.*^nothing +10 ")


def test_help_lists_the_keys(view):
    view.type("?")
    view.expect("^Space +freeze the screen")
    view.type("?")
    view.expect(r"^nothing +7 ")


@pytest.mark.parametrize("key", ["q", "C-c"])
def test_the_terminal_is_restored_and_the_report_stays(view, key):
    view.type(key)
    view.expect(r"^nothing +7 .*^Health.*^status=0", view.history)
    assert "q report" not in view.history()
    assert "execprof-bpf: tracing" not in view.history()
    view.type('[ "$modes" = "$(stty -g)" ] && echo "same modes"', "Enter")
    view.expect("^same modes")


def test_it_ends_with_the_target(view, any_target):
    any_target.finish()
    view.expect(r"^nothing +7 .*^Health.*^status=0", view.history)


@pytest.mark.parametrize(
    ("environment", "arguments"), [("", "--no-tui"), ("TERM=dumb", ""), ("TERM=unheard-of", "")]
)
def test_without_a_view(terminal, any_target, environment, arguments):
    terminal.profile(any_target.pid, f"{PATTERNS} {arguments}", environment)
    terminal.expect("^execprof-bpf: tracing")
    any_target.run("call_nothing", 7)
    terminal.type("C-c")
    terminal.expect(r"^nothing +7 .*^status=0", terminal.history)


@pytest.mark.parametrize(("locale", "name"), [("C.UTF-8", "größe_模型"), ("C", "gr??e_??")])
def test_names_beyond_ascii(terminal, any_target, locale, name):
    terminal.profile(any_target.pid, "--py '__main__:Worker.g*'", f"LC_ALL={locale}")
    terminal.expect(rf"^Worker\.{re.escape(name)} +0 .*^no call seen")


def test_the_demo(terminal):
    terminal.type(f"{ROOT}/examples/demo {COMMAND} {sys.executable}; echo status=$?", "Enter")
    terminal.expect(r"StableDiffusionPipeline.*^Running \d+: E2E.*^component/unet +[1-9]")
    terminal.type("C-c")
    terminal.expect(r"^component/unet +[1-9].*^Summary.*^status=0", terminal.history)


def test_under_cuda_the_cause_comes_first_and_not_the_wait(terminal, stand_in, any_python):
    with stand_in.python(any_python) as target:
        terminal.profile(target.pid, "--preset diffusers")
        terminal.expect(r"^Methods \(ms\)")
        target.run(script("sync", generation(2, 100, 500, decode="launch 0 20 100")))
        terminal.expect(r"^Components \(ms\) +calls +total +avg +settledv +known")
        terminal.expect(r"settledv.*\ncomponent/unet +2 .* unresolved")
        terminal.expect(r"^Groups .* component/unet \(200\) \+ component/text_encoder")
        terminal.type("PageDown")
        terminal.expect(r"^\S*gpu_pipeline.py:\d+ +1 ")

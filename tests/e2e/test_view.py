"""The live view, typed into and read from a real terminal."""

import json
import random
import re
import sys
import time
import unicodedata

import pytest

from harness import (
    COMMAND,
    HOSTILE,
    HOSTILE_SHOWN,
    PATIENCE,
    ROOT,
    Report,
    call_named,
    execprof,
    wait_until,
)
from stand_in import generation, script
from terminal import Terminal

PATTERNS = "--py __main__:nothing --py __main__:returns --py '__main__:*waits'"


@pytest.fixture
def terminal(tmp_path_factory):
    with Terminal(tmp_path_factory.mktemp("tmux") / "socket") as started:
        yield started


@pytest.fixture
def view(terminal, any_target):
    """The view, open, with calls in two rows."""
    terminal.type("modes=$(stty -g)", "Enter")
    terminal.profile(any_target.pid, PATTERNS, environment="LINES=24 COLUMNS=80")
    terminal.expect(r"^Methods \(ms\) +calls +total")
    any_target.run("call_timed", 2)
    any_target.run("call_nothing", 7)
    terminal.expect(r"^returns +2 .*^nothing +7 ")
    return terminal


def test_it_refreshes_and_pauses(view, any_target):
    any_target.run("call_nothing", 10)
    view.expect(r"^nothing +17 ")
    view.type("Space")
    view.expect("PAUSED$")
    any_target.run("call_nothing", 10)
    time.sleep(1)
    view.expect(r"^nothing +17 ")
    view.type("Space")
    view.expect(r"^nothing +27 ")


def test_it_sorts(view):
    view.type("<")
    view.expect(r"calls▼.*^nothing .*^returns ")
    view.type("I")
    view.expect(r"calls▲.*^returns .*^nothing ")
    view.type("I", "<")
    view.expect(r"\(ms\)▲.*^nothing .*^returns ")
    view.type("I")
    view.expect(r"\(ms\)▼.*^returns .*^nothing ")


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
        view.resize(columns, lines)
        any_target.run("call_nothing", 1)
        time.sleep(0.2)
    view.expect(r"^returns +2")
    assert "self" not in view.screen()
    view.type("j")
    view.expect(r"^nothing +10")
    view.resize(150, 40)
    view.expect(r"avg +share +recent +self +min +~p50 +~p99 +max.*^nothing +10 ")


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


@pytest.mark.parametrize("ending", ["INT", "TERM", "HUP"])
def test_in_the_background(terminal, any_target, ending):
    terminal.type(f"modes=$(stty -g); {COMMAND} -p {any_target.pid} {PATTERNS} &", "Enter")
    terminal.expect("execprof-bpf: tracing")
    any_target.run("call_nothing", 7)
    terminal.type(f'kill -{ending} $!; wait $! && [ "$modes" = "$(stty -g)" ]; echo ok=$?', "Enter")
    terminal.expect(r"^nothing +7 .*^ok=0", terminal.history)


@pytest.mark.parametrize(("locale", "name"), [("C.UTF-8", "größe_模型"), ("C", "gr??e_??")])
def test_names_beyond_ascii(terminal, any_target, locale, name):
    terminal.profile(any_target.pid, "--py '__main__:Worker.g*'", f"LC_ALL={locale}")
    terminal.expect("^no call seen")
    any_target.run("call_every_kind", 1)
    terminal.expect(rf"^Worker\.{re.escape(name)} +1 ")


def test_the_demo(terminal):
    terminal.type(f"{ROOT}/examples/demo {COMMAND} {sys.executable}; echo status=$?", "Enter")
    terminal.expect(r"^Functions[^\n]*\nname[^\n]*\nis_common .*^Press Enter", terminal.history)
    terminal.type("Enter")
    # These two waits include the import of a framework, as the start of a Target does.
    terminal.expect(r"^ +Net\.blocks\.5\.conv +[1-9].*^Press Enter", terminal.history, PATIENCE)
    terminal.type("Enter")
    terminal.expect(
        r"StableDiffusionPipeline.*^Running \d+: E2E.*^component/unet +[1-9]", seconds=PATIENCE
    )
    terminal.type("C-c")
    terminal.expect(r"^component/unet +[1-9].*^Summary.*^status=0", terminal.history)


def test_under_cuda_the_cause_comes_first_and_not_the_wait(terminal, stand_in, any_python):
    with stand_in.python(any_python) as target:
        terminal.profile(target.pid, "--preset diffusers")
        terminal.expect(r"^Methods \(ms\)")
        target.run(script("sync", generation(2, 100, 500, decode="launch 0 20 100")))
        terminal.expect(r"^Components \(ms\) +calls +total +avg +settled▼ +error +share")
        terminal.expect(r"settled▼.*\ncomponent/unet +2 .* ~[\d.]+ +\+-")
        terminal.expect(r"^Groups .* component/unet \(200\) \+ component/text_enc")
        terminal.type("5")
        terminal.expect(r"^Sync sites.*^\S*pipeline.py:\d+ +1 .*^CUDA \(ms\)")
        terminal.type("Enter")
        terminal.expect(r"^place workloads/gpu_pipeline.py:\d+, calls 1, .*cuMemcpyDtoHAsync_v2,")


@pytest.fixture
def painter(terminal, service, tmp_path):
    """The view of a pipeline that has had six requests, the fourth of them slow."""
    terminal.type(f"cd {tmp_path}", "Enter")
    terminal.profile(service.pid, "--preset diffusers --engine uprobe --note canary")
    terminal.expect(r"^Components \(ms\)")
    service.run("generate", 3, 10)
    service.run("generate", 1, 10, 600)
    service.run("generate", 2, 10)
    terminal.expect(r"^E2E execute +6 ")
    return terminal


def test_the_header_bars_and_sparklines(painter, service):
    process, health, summary = painter.screen().splitlines()[:3]
    assert re.match(rf"PID {service.pid}  Painter  Python 3\.\d+\.\d+  .*service.py$", process)
    pattern = r"0:00:(\d\d)  ([\d.]+) calls/s  engine uprobe  overhead ~[\d.]+%  0 lost  canary$"
    seconds, rate = map(float, re.match(pattern, health).groups())
    assert seconds - 0.1 <= 6 / rate <= seconds + 1.1
    assert re.match(r"total [\d.]+ ms, components [\d.]+, other [\d.]+, framework tax", summary)
    painter.expect(r"^E2E execute .* 100.0%  █{8} +[▁▂▃]{3}█[▁▂▃]{2}$")
    share, bar = painter.expect(r"^component/unet [^\n]* ([\d.]+)%  (█*)").groups()
    assert abs(len(bar) - 8 * float(share) / 100) <= 1


def test_a_narrow_summary_loses_whole_clauses(painter):
    for columns, rest in [
        (65, r", components [\d.]+, framework tax [\d.]+%"),
        (45, r", framework tax [\d.]+%"),
        (30, ""),
    ]:
        painter.resize(columns, 24)
        painter.expect(rf"^total [\d.]+ ms{rest}$")


def test_tab_goes_round_the_screens(painter):
    for pattern in [
        r"\[2 Components\].*^component/unet +18 (?!.*^Methods)",
        r"\[3 Methods\][^\n]*\nMethods \(ms\)",
        r"\[4 Tree\].*^Call tree",
        r"\[5 CUDA\].*^CUDA has not been called",
        r"\[6 Threads\].*^\d+ python\S* +- +- +\d+ ",
        r"\[7 Slowest\].*^Slowest calls",
        r"\[8 Modules\].*^No torch.nn.Module has been called",
        r"\[9 Functions\]",
        r"\[1 All\].*^Components.*^Methods",
    ]:
        painter.type("Tab")
        painter.expect(pattern)
    painter.type("BTab")
    painter.expect(r"\[9 Functions\]")


def test_the_tree_folds(painter):
    painter.type("t")
    painter.expect(r"total▼ +self.*^E2E execute +6 .*^├─ encode_prompt +6 .*^│  └─ component/text_")
    painter.type("j", "-")
    painter.expect(r"^├─ \+ encode_prompt [^\n]*\n├─ component/unet +18 ")
    painter.type("Right")
    painter.expect(r"^│  └─ component/text_")
    painter.type("*")
    painter.expect(r"^\+ E2E execute [^\n]*\n\n")
    painter.type("*", "/", "TEXT_", "Enter")
    painter.expect(r"^E2E execute [^\n]*\n└─ encode_prompt [^\n]*\n   └─ component/text_[^\n]*\n\n")
    painter.type("t")
    painter.expect(r"\[1 All\]")


def test_the_filter(painter):
    painter.type("/", "sq")
    painter.expect(r"/sq\n\n.*^Filter: sq_")
    painter.type("BSpace", "ched", "Enter")
    painter.expect(r"/sched\nMethods [^\n]*\nscheduler.step +18 [^\n]*\n\n.*^q report")
    painter.type("Escape")
    painter.expect(r"^component/unet")


def test_the_detail_of_a_row(painter):
    painter.resize(120, 40)
    painter.type("Enter")
    painter.expect(r"^component/text_encoder in Painter\n\S*service.py:\d+$")
    painter.expect(r"^\[[#q]*\.{24,}\] .* \. blocked \d+%$")
    painter.expect(r"^first call +1 +\d+\.\d{3} .*^steady state +5 ")
    lines = re.findall(r"^ *([\d.]+) +([\d.]+) +(\d+)\b", painter.screen(), re.M)
    assert sum(int(calls) for *_, calls in lines) == 6 and float(lines[-1][1]) >= 600
    painter.expect(r"^Callers[^\n]*\nencode_prompt +6 ")
    painter.type("End", "k", "k", "Home", *["j"] * (5 + len(lines)), "Enter")
    painter.expect(r"^encode_prompt in Painter.*^Callers.*^E2E execute +6 .*^Callees.*^component/t")
    painter.type("Escape")
    painter.expect(r"^Components \(ms\)")


def test_the_cursor_stays_with_its_row(painter, service):
    painter.type("j")
    wait_until(lambda: painter.style_of("component/unet").background == "blue")
    service.run("generate", 1, 700)
    painter.expect(r"^component/unet.*^component/text_encoder")
    painter.type("Enter")
    painter.expect(r"^component/unet in Painter")


def test_the_slowest_call_shows_its_culprit(painter):
    painter.type("7")
    painter.expect(
        r"extra[^\n]*\nat [\d.]+ s: E2E execute [^\n]*\n├─ component/text_encoder +1 +\d{3,}"
    )


def test_a_hang_stands_out_before_it_ends(painter, service):
    service.run("hang")
    painter.expect(rf"^OVERDUE {service.pid}: .*component/text_encoder [\d.]+ ms, usually [\d.]+$")
    painter.expect(r"^Components [^\n]* overdue")
    assert painter.style_of("encode_prompt").colour == "red"
    assert painter.style_of("scheduler.step").colour is None
    painter.type("6")
    painter.expect(r"└─ \S*encoder \(overdue\)")
    service.run("go")
    painter.expect("^Running: nothing")


def test_the_window_forgets_and_the_whole_does_not(painter, service):
    painter.type("w")
    painter.expect(r"last (9|10|11|12) s$.*^E2E execute +0 ")
    service.run("generate", 2)
    painter.expect(r"^component/unet +6 .*^E2E execute +2 ")
    painter.type("w")
    painter.expect(r"^E2E execute +8 ")


def test_reset_and_save(painter, service, tmp_path):
    painter.type("r")
    painter.expect(r"^E2E execute +0 ")
    service.run("generate", 2)
    painter.expect(r"^E2E execute +2 ")
    painter.type("Space")
    painter.expect("PAUSED$")
    service.run("generate", 1)
    painter.type("s", "s")
    name = painter.expect(r"^Saved (\S+)$")[1]
    wait_until(lambda: len(list(tmp_path.glob("execprof-*.json"))) == 2)
    report = Report(json.loads(execprof("report", tmp_path / name, "--format", "json").stdout))
    assert report.row("E2E execute")["calls"] == len(report["slowest"]) == 2
    assert report["health"]["probe_hits"] < 1000 and report["summary"]["note"] == "canary"
    painter.type("q")
    painter.expect(r"^E2E execute +3 .*^status=0", painter.history)


def test_any_key_at_any_size(painter, service):
    rng = random.Random(3)
    keys = [*"jk<>I-+*t?w46789ax/e", "Tab", "BTab", "Enter", "Escape", "End", "PageDown", "Space"]
    for _ in range(25):
        painter.resize(rng.choice([1, 9, 30, 44, 79, 200]), rng.choice([1, 2, 5, 9, 60]))
        painter.type(*rng.choices(keys, k=8))
        service.run("generate", 1)
    painter.resize(80, 24)
    wait_until(lambda: painter.size() == (80, 24))
    painter.type("C-c")
    painter.expect(r"^E2E execute +31 .*^status=0", painter.history)


def test_without_colour_and_without_utf_8(terminal, service):
    terminal.profile(service.pid, "--preset diffusers --engine uprobe", "NO_COLOR=1 LC_ALL=C")
    terminal.expect(r"^Components \(ms\)")
    service.run("generate", 3)
    terminal.expect(r"^E2E execute +3 .* 100.0%  \|{8} +[-_.,=+*#]{3}$")
    terminal.type("t")
    terminal.expect(r"^\|- .*^`- ")
    terminal.expect(r"^[| ]  `- component/text_encoder")
    assert terminal.screen().isascii()
    assert not any(style.colour or style.background for *_, style in terminal.runs())
    assert terminal.style_of("E2E execute").reverse, "the cursor"


def test_wide_and_hostile_names_keep_to_their_column(terminal, any_target):
    terminal.profile(any_target.pid, "--py 'made:*'")
    terminal.expect("^PID")
    for calls, name in enumerate(["模型" * 40 + "end", "x模型e\u0301", "plain", HOSTILE], 1):
        any_target.run(*call_named(name))
        terminal.expect(f"( 1  [^\n]*%  .*){{{calls}}}")
    terminal.expect(r"^=1\+1\\x")
    terminal.expect(r"^模型\S*…\S*模型end +1 ")

    def width(text):
        letters = [c for c in text if not unicodedata.combining(c)]
        return sum(1 + (unicodedata.east_asian_width(c) == "W") for c in letters)

    rows = [line for line in terminal.screen().splitlines() if "%  " in line and " 1  " in line]
    assert len(rows) == 4 and len({width(row[: row.index(" 1  ")]) for row in rows}) == 1
    terminal.resize(200, 24)
    terminal.expect(f"^{re.escape(HOSTILE_SHOWN)} ")


def test_a_refresh_sends_only_what_has_changed(view, any_target, tmp_path):
    sent = tmp_path / "sent"
    # This row stays as it is. Its name could also turn up among the sampled functions.
    total = view.expect(r"^returns +2 +(\S+)")[1].encode()
    view.tmux("pipe-pane", f"cat > {sent}")
    for calls in (8, 9, 10):
        any_target.run("call_nothing", 1)
        view.expect(rf"^nothing +{calls} ")
    wait_until(lambda: sent.exists() and sent.read_bytes())
    assert not re.search(rb"\x1b\[2?J|Methods|report|" + re.escape(total), sent.read_bytes())


def test_a_stopped_terminal_holds_nothing_up(terminal, any_target, tmp_path):
    metrics = tmp_path / "execprof.prom"
    terminal.profile(any_target.pid, f"--py __main__:nothing --metrics {metrics}")
    terminal.expect(r"^nothing +0 ")
    terminal.type("C-s")
    time.sleep(0.2)
    for _ in range(30):  # more events than the ring buffer holds
        any_target.run("call_nothing", 10_000)
        time.sleep(0.03)  # for a collector that is slowed by a sanitizer
    wait_until(lambda: re.search(r"_count\S* 300000$", metrics.read_text(), re.M))
    terminal.expect(r"^nothing +0 ")
    terminal.type("C-q")
    terminal.expect(r" 0 lost.*^nothing +300000 ")

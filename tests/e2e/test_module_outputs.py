"""Modules and sampled functions of a real PyTorch process, in every output."""

import collections
import csv
import io
import json
import re
import sys

import pytest
from test_metrics import MANUAL, checked, prometheus, samples_of, values  # noqa: F401 (a fixture)
from test_scopes import run
from test_timeline import slices_of

from harness import WORKLOADS, Report, Target, Tracer, execprof
from terminal import Terminal

BLOCKS = 40
SLOW = "Net.blocks.5.conv"


def start(kind):
    return Target(sys.executable, WORKLOADS / "slow_layer.py", kind, BLOCKS)


@pytest.fixture(scope="module")
def net():
    with start("alone") as started:
        started.run("infer", 1, 0)
        yield started


@pytest.fixture(scope="module")
def runs(net, tmp_path_factory):
    """Two runs of ten requests, whose slow layer takes 20 ms and then 80."""
    directory = tmp_path_factory.mktemp("runs")
    for name, milliseconds in (("a", 20), ("b", 80)):
        files = ["--trace", directory / f"{name}.trace", "--metrics", directory / f"{name}.prom"]
        with Tracer(net.pid, *files) as tracer:
            net.run("infer", 10, milliseconds)
            (directory / f"{name}.json").write_text(tracer.text())
    return directory


def printed(*arguments):
    result = execprof(*arguments)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def by_name(rows):
    return {row["name"]: row for row in rows}


def test_json_and_csv_have_every_module_and_function(runs):
    report = Report.load(runs / "b.json")
    modules, hottest = by_name(report["modules"]), report["functions"][0]
    assert len(modules) == 1 + 2 * BLOCKS and {row["calls"] for row in modules.values()} == {10}
    assert sum(row["self_ns"] for row in modules.values()) == modules["Net"]["total_ns"]
    assert (hottest["name"], hottest["module"]) == ("spin", "__main__")
    error_ns = 1.96 * hottest["total_ns"] / hottest["samples"] ** 0.5
    assert hottest["error_ns"] == pytest.approx(error_ns, abs=1)
    assert printed("report", runs / "b.json", "--format", "json") == (runs / "b.json").read_text()
    lines = list(csv.DictReader(io.StringIO(printed("report", runs / "b.json", "--format", "csv"))))
    for table, members in [
        ("modules", ["name", "calls", "total_ns", "self_ns"]),
        ("functions", ["name", "samples", "total_ns", "self_ns", "error_ns"]),
    ]:
        assert [[line[m] for m in members] for line in lines if line["table"] == table] == [
            [str(row[m]) for m in members] for row in report[table]
        ]


def test_the_text_names_the_slow_layer_and_the_hot_function(runs):
    text = printed("report", runs / "b.json")
    assert re.search(rf"^Net +10 .*\n   Net.blocks.5 +10 .*\n      {SLOW} +10 ", text, re.M)
    assert re.search(r"^spin .* \+-[\d.]+ .*/slow_layer.py:\d+$", text, re.M)
    assert re.search(r"^and \d+ more modules", text, re.M) and "n/a" not in text
    assert re.search(r"^at [\d.]+ s: Net .*\n   \(itself and its modules\) ", text, re.M)


def test_the_timeline_nests_the_modules(runs):
    text = (runs / "b.trace").read_text()
    paths = collections.Counter(piece.path for piece in slices_of(text))
    assert paths["Net", "Net.blocks.5", SLOW] == 10 and paths.total() == 10 * (1 + 2 * BLOCKS)
    assert {event["cat"] for event in json.loads(text) if "cat" in event} == {"modules"}


def test_the_metrics_group_the_layers(runs):
    text, report = checked(runs / "b.prom"), Report.load(runs / "b.json")
    calls = {
        sample.labels["module"]: sample.value
        for sample in samples_of(text)
        if sample.name == "execprof_module_calls_total"
    }
    assert calls == {"Net": 10, "Net.blocks.*": 10 * BLOCKS, "Net.blocks.*.conv": 10 * BLOCKS}
    assert values(text, "call_duration_seconds_count") == [10]
    self_s = pytest.approx(report["functions"][0]["self_ns"] / 1e9)
    assert values(text, "function_self_seconds_total", function="spin") == [self_s]
    ours = r"execprof_(?:module|function)_\w+"
    assert set(re.findall(rf"^# TYPE ({ours})", text, re.M)) == set(re.findall(ours, MANUAL))


def test_a_diff_names_the_layer_and_the_function(runs):
    files = runs / "a.json", runs / "b.json"
    text, diff = printed("diff", *files), json.loads(printed("diff", *files, "--format", "json"))
    assert re.search(rf"^Net .* slower .*\n{SLOW} .* slower +\+[\d.]+$", text, re.M)
    assert re.search(r"^Functions, sampled \(ms per request\)\n.*\nspin .* slower", text, re.M)
    assert [change["name"] for change in diff["changes"] if change["culprit"]] == [SLOW]
    assert len(diff["changes"]) == 1 + 2 * BLOCKS
    spins = [by_name(Report.load(path)["functions"])["spin"]["self_ns"] for path in files]
    assert diff["functions"][0]["change"] == pytest.approx(spins[1] / spins[0] - 1)
    gate = execprof("diff", *files, "--fail-above", 10, "--format", "csv")
    failed = [
        line["name"] for line in csv.DictReader(io.StringIO(gate.stdout)) if line["fails"] == "true"
    ]
    assert (gate.returncode, failed) == (1, ["Net"])


def test_a_merge_adds_them_up(runs):
    files = runs / "a.json", runs / "b.json"
    parts = [Report.load(path) for path in files]
    merged = json.loads(printed("report", *files, "--format", "json"))
    for table, name, member in (("modules", SLOW, "self_ns"), ("functions", "spin", "samples")):
        numbers = [by_name(part[table])[name][member] for part in parts]
        assert by_name(merged[table])[name][member] == sum(numbers)
    assert merged["summary"]["samples"] == sum(part["summary"]["samples"] for part in parts)


def test_intervals_add_up_to_the_run(net):
    with Tracer(net.pid, "--interval", 0.1) as tracer:
        net.run("infer", 10, 50)
        *intervals, whole = map(json.loads, tracer.text().splitlines())
    for table, member in (("modules", "self_ns"), ("functions", "samples")):
        sums = collections.Counter()
        for row in (row for interval in intervals for row in interval[table]):
            sums[row["name"]] += row[member]
        totals = collections.Counter()
        for row in whole[table]:
            totals[row["name"]] += row[member]
        assert sums == totals and totals.total() > 0


SCOPED = """
import execprof, sys, torch, time
class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.head = torch.nn.Identity()
    def forward(self):
        self.head(None)
        end = time.monotonic() + 0.1
        while time.monotonic() < end: pass
net = Net()
net()
with execprof.Scope() as scope:
    net()
    with execprof.Scope() as inner:
        net(), net()
for stats in (scope.stats(), inner.stats()):
    forward = stats.function("Net.forward", "__main__")
    is_sampled = 0 < forward.samples <= stats.summary.samples
    print(stats.module("Net.head").calls, len(stats.modules), is_sampled)
"""


def test_the_binding():
    assert run(sys.executable, "-c", SCOPED) == "3 2 True\n2 2 True\n"


@pytest.fixture
def terminal(tmp_path):
    with Terminal(tmp_path / "tmux") as started:
        yield started


def test_enter_drills_down_from_a_component_to_its_slow_layer(terminal):
    with start("pipeline") as painter:
        painter.run("infer", 1, 0)
        terminal.profile(painter.pid, "")
        terminal.expect("^PID")
        painter.run("infer", 3, 100)
        terminal.expect(r"^component/unet +3 .*^Modules \(ms\).*^unet +3 ")
        terminal.type("Enter")
        terminal.expect(r"^component/unet in Painter.*unet.blocks.5.conv +3 ")
        terminal.type("Enter")
        terminal.expect(r"^unet.blocks.5.conv in Painter\n\S*slow_layer.py:\d+$")


def test_the_view_groups_and_finds_layers(terminal, net):
    terminal.profile(net.pid, "")
    terminal.expect("^PID")
    net.run("infer", 2, 100)
    terminal.expect(rf"^Net +2 .*{SLOW} +2 .*^Functions, sampled.*^spin ")
    terminal.type("8", "a")
    terminal.expect(rf"grouped\n.*^Net +2 .* Net.blocks.\*.conv +{2 * BLOCKS} ")
    terminal.type("a", "1", "/", "blocks.37.", "Enter")
    terminal.expect(r"^Net +2 [^\n]*\n\S+ Net.blocks.37 [^\n]*\n +\S+ Net.blocks.37.conv +2 ")


def test_a_key_times_the_chosen_function_exactly(terminal, net):
    terminal.profile(net.pid, "")
    terminal.expect("^PID")
    net.run("spin", 500)
    terminal.expect(r"samples/s.*^sampled [\d.]+ ms.*^Hottest: spin$")
    terminal.type("9", "x")
    terminal.expect("^Timing spin exactly")
    for _ in range(3):
        net.run("spin", 1)
    terminal.type("3")
    terminal.expect(r"^Methods.*^spin +3 ")

"""--metrics, against Prometheus' own promtool and node_exporter."""

import json
import re
import socket
import subprocess
import urllib.request

import pytest
from prometheus_client.parser import text_string_to_metric_families

from harness import (
    EXACTLY,
    HOSTILE,
    HOSTILE_SHOWN,
    ROOT,
    Child,
    Tracer,
    assert_fails,
    call_named,
    execprof,
    fill,
    read_line,
    small_disk,
    trace,
    wait_until,
)
from stand_in import PYTHON, UNET, script, stage

MANUAL = (ROOT / "docs/formats.md").read_text()


@pytest.fixture(autouse=True)
def prometheus(monkeypatch):
    directory = subprocess.check_output([ROOT / "scripts/find-prometheus"], text=True).strip()
    monkeypatch.setenv("PATH", directory, prepend=":")


def samples_of(text):
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def values(text, name, **labels):
    wanted = (s for s in samples_of(text) if s.name == f"execprof_{name}")
    return [sample.value for sample in wanted if labels.items() <= sample.labels.items()]


def checked(path):
    text = path.read_text()
    result = subprocess.run(
        ["promtool", "check", "metrics"], input=text, text=True, capture_output=True
    )
    assert (result.returncode, result.stdout + result.stderr) == (0, "")
    return text


def test_the_numbers_are_those_of_the_report(service, tmp_path):
    path = tmp_path / "execprof.prom"
    clocks, report = trace(service, [*EXACTLY, "--metrics", path, "--note", "a"], "generate", 5)
    text, row = checked(path), report.row("component/unet")
    unet = {
        "stage": row["name"],
        "pipeline": "Painter",
        "table": "components",
        "pid": str(service.pid),
    }
    assert values(text, "call_duration_seconds_count", **unet) == [clocks[row["name"]]["calls"]]
    assert values(text, "call_duration_seconds_sum", **unet) == [
        pytest.approx(row["total_ns"] / 1e9)
    ]
    assert (values(text, "requests_total"), values(text, "tracing")) == ([5], [0])
    assert values(text, "info", note="a") == values(text, "stage_exact", **unet) == [1]
    buckets = [s for s in samples_of(text) if "le" in s.labels and s.labels["stage"] == row["name"]]
    for sample in buckets:
        limit_ns = float(sample.labels["le"]) * 1e9 + 0.5
        assert sample.value == sum(
            n for _, high, n in row["histogram"]["buckets"] if high <= limit_ns
        )
        assert sample.value == sum(
            n for low, _, n in row["histogram"]["buckets"] if low <= limit_ns
        )
    assert len(buckets) == 48 and [entry.name for entry in tmp_path.iterdir()] == [path.name]


def test_the_manual_lists_every_metric(stand_in, any_python, tmp_path):
    path = tmp_path / "execprof.prom"
    request = script("sync", stage(UNET, "launch_even 0 10 100"), "sync")
    with stand_in.python(any_python) as target:
        _, report = trace(target, [*PYTHON, "--metrics", path], request)
    text, unet = checked(path), report.row("component/unet")
    assert values(text, "launches_total", stage=unet["name"]) == [10]
    high_s = pytest.approx(unet["settled"]["high_ns"] / 1e9)
    assert values(text, "settled_high_seconds", stage=unet["name"]) == [high_s]
    plain = r"execprof_(?!module_|function_|gen_ai_)\w+"
    assert set(re.findall(rf"^# TYPE ({plain})", text, re.M)) == set(
        re.findall(rf"`({plain})`", MANUAL)
    )


def test_node_exporter_serves_two_tracers_while_they_run(service, any_target, tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{free.getsockname()[1]}"
    exporter = ["prometheus-node-exporter", "--collector.disable-defaults", "--collector.textfile"]
    exporter += [f"--collector.textfile.directory={tmp_path}", f"--web.listen-address={address}"]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def scrape():
        text = direct.open(f"http://{address}/metrics").read().decode()
        assert "\nnode_textfile_scrape_error 0\n" in text
        return text

    with (
        Child(exporter, stderr=subprocess.PIPE) as server,
        Tracer(service.pid, *EXACTLY, "--metrics", tmp_path / "a.prom"),
        Tracer(any_target.pid, "--py", "made:*", "--metrics", tmp_path / "b.prom", "--note", '"\\'),
    ):
        while "Listening on" not in (line := read_line(server.process.stderr)):
            assert line, "node_exporter has ended"
        any_target.run(*call_named(HOSTILE))
        service.run("generate", 4)
        service.run("hang")
        wait_until(lambda: any(values(scrape(), "overdue_seconds", stage="component/text_encoder")))
        wait_until(
            lambda: values(scrape(), "call_duration_seconds_count", stage=HOSTILE_SHOWN) == [1]
        )
        text = scrape()
        assert values(text, "call_duration_seconds_count", stage="component/unet") == [12]
        assert (values(text, "tracing"), values(text, "info", note='"\\')) == ([1, 1], [1])
        checked(tmp_path / "b.prom")
    assert (tmp_path / "a.prom").stat().st_mode & 0o777 == 0o644


def test_each_query_of_the_manual_gives_an_answer(service, tmp_path):
    """Prometheus' engine runs them on series that grow by one real run's numbers each minute."""
    path = tmp_path / "execprof.prom"
    trace(service, [*EXACTLY, "--metrics", path], "generate", 6)
    series = [line.rsplit(" ", 1) for line in path.read_text().splitlines() if line[0] != "#"]
    queries = re.findall(r"^```promql\n(.*?)^```", MANUAL, re.M | re.S)
    answers = [(f"count({query}) > bool 0", 1) for query in queries if "CUDA" not in query]
    answers.append((f"sum({queries[0]})", 0.1))
    test = {
        "interval": "1m",
        "input_series": [{"series": name, "values": f"0+{value}x10"} for name, value in series],
        "promql_expr_test": [
            {
                "expr": f"round({query}, 0.1)",
                "eval_time": "10m",
                "exp_samples": [{"labels": "{}", "value": value}],
            }
            for query, value in answers
        ],
    }
    rules = [{"record": "r", "expr": query} for query in queries]
    (tmp_path / "rules").write_text(json.dumps({"groups": [{"name": "g", "rules": rules}]}))
    (tmp_path / "test").write_text(json.dumps({"tests": [test]}))
    subprocess.run(["promtool", "check", "rules", "--lint=none", tmp_path / "rules"], check=True)
    subprocess.run(["promtool", "test", "rules", tmp_path / "test"], check=True)
    assert len(queries) >= 5


def test_a_full_disk_leaves_the_last_whole_file(any_target, tmp_path):
    with small_disk(tmp_path / "disk", 64) as disk:
        path = disk / "execprof.prom"
        with Tracer(any_target.pid, "--py", "__main__:nothing", "--metrics", path) as tracer:
            wait_until(path.exists)
            fill(disk)
            assert "No space left on device; tracing goes on" in read_line(tracer.process.stderr)
            any_target.run("call_nothing", 3)
            assert tracer.report(status=1).calls() == {"nothing": 3}
        assert values(checked(path), "call_duration_seconds_count") == [0]
        assert sorted(entry.name for entry in disk.iterdir()) == ["ballast", path.name]


def test_only_a_plain_file_is_replaced(tmp_path):
    (link := tmp_path / "link").symlink_to(tmp_path / "elsewhere")
    for path in (link, tmp_path):
        assert_fails(execprof("--metrics", path, "--", "true"), "not a plain file")
    assert_fails(execprof("--metrics", tmp_path / "no/file", "--", "true"), "cannot write")

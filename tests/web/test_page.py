"""--format html in Chromium: what the page shows, against the JSON of the same run."""

import json
import random
import re

import pytest

from browser import Browser
from harness import HOSTILE, HOSTILE_SHOWN, WORKLOADS, Report, Target, Tracer, call_named
from saved_reports import OLD, RELEASED, edited, elsewhere, printed, save

MARKUP = '</pre></script><img src=x onerror="alert(1)"><!--&amp;${alert(2)}'


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with Browser(tmp_path_factory.mktemp("browser")) as started:
        yield started


@pytest.fixture
def show(browser, tmp_path):
    def open_page(*arguments, **options):
        page = tmp_path / "page.html"
        printed("report", *arguments, "--format", "html", "-o", page)
        browser.open(page, **options)
        return page

    return open_page


@pytest.fixture(scope="module")
def net(any_python, tmp_path_factory):
    """Twenty blocks, of which one has a slow layer."""
    with Target(any_python, WORKLOADS / "nets.py") as target:
        target.run("build", "Net", 20)
        target.run("slow_down", 13, 30)
        return save(tmp_path_factory.mktemp("net") / "net.json", target, [], "infer", 12)


@pytest.fixture(scope="module")
def troubled(any_python, tmp_path_factory):
    """Requests of which one has to share its CPU."""
    path = tmp_path_factory.mktemp("troubled") / "troubled.json"
    with Target(any_python, WORKLOADS / "slow_requests.py") as target:
        return save(path, target, ["--py", "__main__:handle"], "requests", "share_the_cpu", "work")


def column(browser, table, title):
    """The column's cells, in the lines that show a row."""
    index = browser.texts(f"#{table} th").index(title) + 1
    return browser.texts(f"#{table} tbody tr:not(.more, .detail) td:nth-child({index})")


def focused(browser):
    return browser.evaluate("document.activeElement.innerText").split("\t")[0]


def status(browser):
    return browser.texts(".status")[0]


def test_tables_have_the_reports_numbers_and_nothing_is_fetched(browser, show, net):
    page, report = show(net, "--unit", "us"), Report.load(net)
    names = column(browser, "modules", "name")
    assert names[:3] == ["Net", "Net.blocks.13", "Net.blocks.13.conv"]
    totals = [f"{report.module(name)['total_ns'] / 1e3:.3f}" for name in names]
    assert column(browser, "modules", "total") == totals
    assert column(browser, "modules", "calls")[:3] == ["12"] * 3
    slowest = f"{report['slowest'][0]['total_ns'] / 1e3:.3f}"
    assert column(browser, "slowest-calls", "time")[0] == slowest
    assert f"total {report['summary']['total_ns'] / 1e3:.3f} us" in browser.texts("dd")[0]
    assert browser.requests() == [page.as_uri()]


def test_sorting_and_filtering(browser, show, net):
    show(net)
    modules = Report.load(net)["modules"]
    times = [f"{ns / 1e6:.3f}" for ns in sorted(row["self_ns"] for row in modules)]
    browser.click("#modules th button", "self")
    assert column(browser, "modules", "self") == times[::-1][:15]
    assert browser.each("#modules th[aria-sort]", "e.ariaSort") == ["descending"]
    browser.click("#modules th button", "self")
    browser.click("#modules .more")
    assert column(browser, "modules", "self") == times
    browser.click("#modules th button", "name")
    browser.click("#modules input")
    browser.type(".CONV")
    assert column(browser, "modules", "name") == [f"Net.blocks.{n}.conv" for n in range(20)]


def test_the_flame_graph_zooms_and_finds(browser, show, net):
    show(net)
    report = Report.load(net)
    slow, whole = (report.module(name)["total_ns"] for name in ("Net.blocks.13", "Net"))

    def width(label):
        widths = browser.each(".frame", "e.offsetWidth / e.parentNode.clientWidth")
        return widths[browser.texts(".frame").index(label)]

    assert width("blocks.13") == pytest.approx(slow / whole, abs=0.002)
    browser.click(".frame", "blocks.13")
    assert width("blocks.13") == 1
    assert browser.each(".frame.outer", "e.textContent") == ["traced calls", "Net"]
    browser.click("#flame-graph input")
    browser.type("blocks.13")
    assert browser.texts("#flame-graph [role=status]") == [f"{100 * slow / whole:.1f}% matches"]
    browser.click(".tab", "sampled stacks")
    assert status(browser).startswith(
        f"sampled stacks: ~{report['summary']['sampled_ns'] / 1e6:.3f}"
    )
    assert {"infer", "Counted.run"} <= set(browser.texts(".frame.estimate"))


def test_the_keyboard_is_enough(browser, show, net):
    show(net)

    def tab_to(selector):
        for _ in range(100):
            browser.press("Tab")
            if browser.evaluate(f"document.activeElement.matches({json.dumps(selector)})"):
                return
        raise AssertionError(f"Tab never reaches {selector}")

    tab_to(".frame")
    browser.press("ArrowDown", "ArrowDown", "Enter", "ArrowDown")
    assert status(browser).startswith("Net.blocks.13.conv: ") and "12 calls" in status(browser)
    browser.press("Escape")
    assert focused(browser) == "Net" and browser.texts(".outer") == ["traced calls"]

    tab_to("#modules tr")
    browser.press("ArrowLeft")
    assert column(browser, "modules", "name") == ["Net"]
    browser.press("ArrowRight", "ArrowDown", "ArrowDown", "Enter")
    assert focused(browser) == "Net.blocks.13.conv"
    assert browser.texts("#modules .detail figcaption b") == ["Net.blocks.13.conv"]
    browser.press("ArrowLeft")
    assert focused(browser) == "Net.blocks.13"
    browser.press("End", "Enter")
    assert len(column(browser, "modules", "name")) >= 22 and not browser.texts("#modules .more")


def test_a_histogram_has_each_call_in_its_bin(browser, show, net):
    show(net, "--unit", "us")
    buckets = Report.load(net).module("Net")["histogram"]["buckets"]
    titles = browser.each("#latency .bins > div", "e.title")
    bins = [re.match(r"(\S+) us to (\S+) us: (\d+) call", title).groups() for title in titles]
    assert sum(int(count) for *_, count in bins) == 12
    for low, high, count in bins:
        span = range(round(float(low) * 1e3), round(float(high) * 1e3))
        assert int(count) == sum(calls for start, _, calls in buckets if start in span)


def test_findings_causes_and_the_split(browser, show, troubled):
    show(troubled)
    report = Report.load(troubled)
    assert report["findings"] and browser.texts("h2")[0] == "Findings"
    assert browser.texts(".finding") == [each["text"] for each in report["findings"]]
    slow = [each for each in report["slowest"] if each["cause"]]
    assert slow and browser.texts(".slow b") == [each["explanation"] for each in slow]
    for selector, shown in [(".slow", slow[0]), ("#latency figure", report.row("handle"))]:
        parts = browser.each(f"{selector}:first-of-type .stack > div", "[e.title, e.offsetWidth]")
        (width,) = (width for title, width in parts if title.startswith("run queue: "))
        assert f"run queue: {shown['runqueue_ns'] / 1e6:.3f} ms" in dict(parts)
        share = shown["runqueue_ns"] / shown["total_ns"]
        assert width / sum(dict(parts).values()) == pytest.approx(share, abs=0.02)


def luminance(colour):
    parts = [int(part) / 255 for part in re.findall(r"\d+", colour)[:3]]
    linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in parts]
    return sum(weight * c for weight, c in zip((0.2126, 0.7152, 0.0722), linear, strict=True))


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_marks_show_and_all_is_legible(browser, show, net, tmp_path, scheme):
    def mark(report):
        Report(report).module("Net.blocks.13")["coverage"] = "late"

    show(edited(net, tmp_path, mark), scheme=scheme)
    assert browser.texts("#modules tr.marked td:first-child") == ["Net.blocks.13"]
    assert browser.texts(".frame.marked") == ["[late] blocks.13"]
    assert set(browser.each("td.estimate", "getComputedStyle(e).fontStyle")) == {"italic"}
    colours = "[getComputedStyle(e).color, getComputedStyle(e).backgroundColor]"
    pairs = browser.each("body, nav, figure, tr.marked, .frame", colours)
    assert (luminance(pairs[0][1]) > 0.5) == (scheme == "light")
    for pair in pairs:
        dark, light = sorted(map(luminance, pair))
        assert (light + 0.05) / (dark + 0.05) >= 4.5, pair


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.stem)
def test_a_report_of_the_last_release_alone_and_merged(browser, show, net, path):
    for others in ([], [net]):
        show(path, *others)
        text = printed("report", path, *others)
        assert browser.texts("pre") == [text] and browser.texts("h1") == text.splitlines()[:1]
        titles = re.findall(r"\n\n(?!Slow at)(.*)\n", text.partition("\nSummary: ")[0])
        assert titles and set(titles) <= set(browser.texts("h2"))
        assert browser.texts("#notes li") == re.findall(r"^Note: (.*)", text, re.M)


def test_a_page_from_a_run_with_a_hostile_name(browser, any_python, tmp_path):
    with (
        Target(any_python, WORKLOADS / "functions.py") as target,
        Tracer(target.pid, "--py", "made:*", report_format="html") as tracer,
    ):
        target.run(*call_named(MARKUP + HOSTILE))
        (page := tmp_path / "page.html").write_text(tracer.text())
    browser.open(page)
    assert column(browser, "methods", "name") == [MARKUP + HOSTILE_SHOWN]
    assert MARKUP + HOSTILE_SHOWN in browser.texts(".frame")


def test_markup_in_every_text_stays_text(browser, show, net, troubled, saved_cuda, tmp_path):
    def spoil(value, key=None):
        if isinstance(value, dict):
            return {name: spoil(member, name) for name, member in value.items()}
        if isinstance(value, list):
            return [spoil(item) for item in value]
        return MARKUP + value if isinstance(value, str) and key != "table" else value

    parts = net, troubled, saved_cuda, OLD["compiles"], OLD["halide"], elsewhere(net, tmp_path)
    merged = json.loads(printed("report", *parts, "--format", "json", "--note", "a label"))
    (path := tmp_path / "spoiled.json").write_text(json.dumps(spoil(merged)))
    page = show(path)
    browser.click("#modules tr.opens td.number")
    browser.click(".tab", "sampled stacks")
    for selector in ("h1", "title", "dd", "td", ".frame", ".detail b", "#latency b", "li", "pre"):
        assert any(MARKUP in text for text in browser.texts(selector)), selector
    assert MARKUP in browser.texts(".slow b")[0]
    assert browser.each("img, script", "e.tagName") == ["SCRIPT"] * 2
    assert browser.requests() == [page.as_uri()]


def test_gpu_estimates_look_like_estimates(browser, show, saved_cuda):
    show(saved_cuda)
    assert status(browser).startswith("settled calls: ~")
    assert "unet" in browser.texts(".frame.estimate") and not browser.texts(".frame:not(.estimate)")
    unet = Report.load(saved_cuda).row("component/unet")["settled"]["estimate_ns"]
    assert f"~{unet / 1e6:.3f}" in browser.texts("#components td.estimate")
    assert any(title.startswith("Kernels") for title in browser.texts("h2"))
    browser.click(".tab", "traced calls")
    assert "~" not in status(browser) and not browser.texts(".frame.estimate")


def test_ten_thousand_modules(browser, show, net, tmp_path):
    """Every number is random, and so does not compress."""
    rng = random.Random(1)

    def multiply(report):
        root = Report(report).module("Net")
        report["modules"] = [root]
        for number in range(10_000):
            times = ("total_ns", "self_ns", "p50_ns", "p99_ns", "max_ns", "overhead_ns")
            starts = sorted(rng.sample(range(64, 128), root["calls"]))
            report["modules"].append(
                root
                | {time: rng.randrange(10**9, 2 * 10**9) for time in times}
                | {"name": f"Net.transformer_blocks.{number}.feed_forward.projection"}
                | {"histogram": {"sum_ns": 1, "buckets": [[n << 20, 0, 1] for n in starts]}}
            )
        root["total_ns"] = report["tree"][0]["total_ns"] = 2 * 10**13

    assert show(edited(net, tmp_path, multiply)).stat().st_size < 2_000_000
    assert len(browser.each("*", "0")) < 3000
    browser.click("#modules input")
    browser.type(".9999.")
    assert column(browser, "modules", "name") == [
        "Net.transformer_blocks.9999.feed_forward.projection"
    ]
    group = next(text for text in browser.texts(".frame") if text.endswith(" more)"))
    browser.click(".frame", group)
    browser.click(".frame", next(t for t in browser.texts(".frame:not(.outer)")[1:] if "more" in t))
    browser.press("ArrowDown")
    assert status(browser).startswith("Net.transformer_blocks.")


def test_without_scripts_the_text_is_in_view(browser, show, net):
    page = show(net)
    assert browser.each("#text", "e.open") == [False]
    browser.call("Emulation.setScriptExecutionDisabled", value=True)
    try:
        browser.open(page, ready="#data")
        assert browser.texts("#text[open] pre") == [printed("report", net)]
    finally:
        browser.call("Emulation.setScriptExecutionDisabled", value=False)

"""Files that are damaged, huge or no reports at all: each is read or refused, in bounded memory."""

import contextlib
import copy
import json
import random

import pytest

from harness import COMMAND, Report, assert_fails, execprof
from saved_reports import OLD, as_json, elsewhere


@pytest.mark.parametrize(
    ("spoil", "phrase"),
    [
        (lambda text: "", "is empty"),
        (lambda text: text[: len(text) // 2], "is truncated"),
        (lambda text: "Process 1: python\n", "not a JSON report; save a report with --format json"),
        (lambda text: '[{"ph": "M"}]', "timeline"),
        (lambda text: '{"name": "x"}', "not a report of execprof-bpf"),
        (lambda text: '{"schema": "http://json-schema.org"}', "not a report of execprof-bpf"),
        (lambda text: '{"schema": 2}', "has schema 2, and this version reads up to 1; use a newer"),
        (lambda text: text.rstrip("}\n") + ",\n}\n", "is damaged in line"),
        (lambda text: text + text, "several reports"),
        (lambda text: text.replace('"calls": 8,', '"calls" 8,'), "is damaged in line"),
        (lambda text: text.replace('"calls": 8,', '"calls": -8,', 1), "at methods[0].calls"),
        (lambda text: text.replace('"calls": 8,', '"calls": 9,', 1), "as many calls as the row"),
        (lambda text: text.replace('"parent": null', '"parent": 0'), "an earlier branch"),
        (lambda text: text.replace('"process": 0', '"process": 1'), "an index of processes"),
        (lambda text: text.replace('"engine"', '"motor"'), "at health.engine: expected a string"),
        (lambda text: '{"a":' * 100_000, "is "),
    ],
)
def test_a_bad_file_is_named_with_its_fault(saved, tmp_path, spoil, phrase):
    path = tmp_path / "bad.json"
    path.write_text(spoil(saved["usual"].read_text()))
    assert_fails(execprof("report", saved["usual"], path), f"{path} ", phrase)


def test_a_file_that_is_cut_anywhere_is_truncated(saved, tmp_path):
    whole, path = saved["usual"].read_bytes().rstrip(), tmp_path / "cut.json"
    places = [whole.index(word.encode()) + 1 for word in ("null", "ö", "false", "}", "]]")]
    for size in [*places, len(whole) - 1, *random.Random(1).sample(range(1, len(whole)), 40)]:
        path.write_bytes(whole[:size])
        assert_fails(execprof("report", path), "is truncated")


def test_files_that_cannot_be_reports(tmp_path):
    with open(tmp_path / "huge.json", "wb") as huge:
        huge.truncate(1 << 40)
    assert_fails(execprof("report", huge.name), "larger than 256 MiB")
    assert_fails(execprof("report", "/dev/zero"), "larger than 256 MiB")
    assert_fails(execprof("diff", tmp_path, tmp_path), "Is a directory")
    assert_fails(execprof("report", tmp_path / "none"), "No such file")


def capped(*arguments, mebibytes, cpu_seconds):
    return execprof(
        *arguments, prefix=["prlimit", f"--as={mebibytes << 20}", f"--cpu={cpu_seconds}"]
    )


def can_be_capped(test):
    """ASan maps terabytes, so its build has no such test."""
    return None if "sanitized" in COMMAND else test


@can_be_capped
@pytest.mark.parametrize("item", ["{}", "[]", "0", '{"a":{"a":{}}}', '{"buckets":[{}]}'])
def test_a_file_of_too_many_values_is_refused_before_it_is_parsed(tmp_path, item):
    path = tmp_path / "many.json"
    path.write_text(
        '{"schema": 1, "methods": [' + f"{item}," * (30_000_000 // (len(item) + 1)) + "0]}"
    )
    result = capped("report", path, mebibytes=200, cpu_seconds=10)
    assert_fails(result, "past the limit of 3000000 JSON values")


@can_be_capped
def test_the_dearest_file_within_the_limit_fits_the_stated_memory(tmp_path):
    path, nest = tmp_path / "deep.json", '{"a":' * 999 + "0" + "}" * 999
    path.write_text('{"a": [' + ",".join([nest] * 2999) + "]}")
    assert_fails(capped("report", path, mebibytes=1536, cpu_seconds=60), "not a report")
    assert_fails(capped("report", path, mebibytes=200, cpu_seconds=60), "memory")


@can_be_capped
def test_the_largest_real_report_opens(saved, tmp_path):
    """As many modules as can have rows, after hours: their calls fill 200 buckets each."""
    report, path = Report.load(saved["usual"]), tmp_path / "large.json"
    lows = [(64 + step % 64) << (10 + step // 64) for step in range(200)]
    histogram = {"sum_ns": 50 * sum(lows), "buckets": [[low, low, 50] for low in lows]}
    row = json.dumps(
        report["components"][0] | {"name": "@", "calls": 10_000, "histogram": histogram}
    )
    rows = ",".join(row.replace("@", f"unet.blocks.{index}") for index in range(20_000))
    path.write_text(json.dumps(report | {"modules": "@"}).replace('"@"', f"[{rows}]"))
    result = capped("report", path, "--format", "csv", mebibytes=768, cpu_seconds=60)
    assert (result.returncode, result.stdout.count("\nmodules,")) == (0, 20_000)


def leaves(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from leaves(value[key], (*path, key))


def test_no_value_in_a_report_does_harm(saved_cuda, tmp_path):
    merged = as_json("report", saved_cuda, elsewhere(saved_cuda, tmp_path))
    rng, path = random.Random(2), tmp_path / "odd.json"
    places = [place for place in leaves(merged) if place]
    for _ in range(60):
        report = copy.deepcopy(dict(merged))
        for *above, last in rng.sample(places, 12):
            holder = report
            with contextlib.suppress(LookupError, TypeError):
                for key in above:
                    holder = holder[key]
                odd = {int: [0, 1, 2**63 - 1], str: ["", "\x1b[2J\n", "x" * 5000], list: [[]]}
                holder[last] = rng.choice(odd.get(type(holder[last]), [holder[last]]))
        path.write_text(json.dumps(report))
        command = rng.choice(
            [
                ("report", path),
                ("report", path, OLD["cuda"]),
                ("report", path, path),
                ("diff", saved_cuda, path),
            ]
        )
        result = execprof(*command, "--format", rng.choice(["text", "json", "csv"]))
        refused = result.returncode == 1 and result.stderr.startswith(f"execprof-bpf: {path} ")
        assert (result.returncode, result.stderr) == (0, "") or refused
        assert "\x1b" not in result.stdout + result.stderr

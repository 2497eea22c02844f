"""report FILE: a saved report prints as it was, whichever release or editor has saved it."""

import json
import re
import subprocess

import pytest

from harness import COMMAND, Report, execprof
from saved_reports import OLD, RELEASED, as_json, edited, printed


def test_json_comes_back_byte_for_byte(saved, saved_cuda):
    for path in (saved["usual"], saved_cuda):
        assert printed("report", path, "--format", "json") == path.read_text()


def test_a_report_prints_without_privileges(saved):
    whole = saved["usual"].read_text()
    nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--inh-caps=-all"]
    with open(COMMAND, "rb") as program:  # it may lie where that user cannot look
        argv = [*nobody, f"/proc/self/fd/{program.fileno()}", "report", "-"]
        text = subprocess.check_output(argv, input=whole, text=True, pass_fds=[program.fileno()])
    unet = Report(json.loads(whole)).row("component/unet")
    times = [unet["total_ns"], unet["total_ns"] / 24]
    assert re.search(
        r"^component/unet +24 +{:.3f} +{:.3f} ".format(*(t / 1e6 for t in times)), text, re.M
    )
    assert re.search(r"^Slowest calls.*^Summary: total .* framework tax", text, re.M | re.S)


def holds(whole, part):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == (pytest.approx(part, abs=1e-9) if isinstance(part, float) else part)


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.stem)
def test_a_report_of_the_last_release_opens_whole(path, saved):
    original, again = Report.load(path), as_json("report", path)
    if path.stem == "cuda":  # the only one whose command has arguments
        original["target"]["command"] = "/usr/bin/python3.11 /srv/app/gpu_pipeline.py ..."
    assert holds(again, original)
    assert (again["modules"], again["functions"], again["summary"]["samples"]) == (None,) * 3
    assert again["generation"] is again["findings"] is None
    for each in again.rows + again["slowest"]:
        assert {each[f"{part}_ns"] for part in ("cpu", "runqueue", "gil", "gc", "blocked")} == {
            None
        }
    assert all(each["cause"] is None for each in again["slowest"])
    name = original.rows[0]["name"]
    assert name in printed("report", path)
    assert name in printed("diff", path, saved["usual"])
    assert name in printed("report", path, saved["usual"])


def test_the_command_line_in_an_old_report_is_not_shown(tmp_path):
    def add_secret(report):
        for process in (report["target"], *report["processes"]):
            process["command"] = "python serve.py --hf-token hunter2"

    path = edited(OLD["merged"], tmp_path, add_secret)
    for arguments in (["report", path], ["report", path, OLD["cuda"]], ["diff", path, path]):
        for form in ("text", "json", "csv"):
            assert "hunter2" not in printed(*arguments, "--format", form)
    assert as_json("report", path)["target"]["command"] == "python serve.py --hf-token ..."


def reals(value):
    if isinstance(value, dict):
        return {key: reals(member) for key, member in value.items()}
    if isinstance(value, list):
        return [reals(item) for item in value]
    return float(value) if type(value) is int else value


RESAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16, big end first": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "tabs, sorted": lambda text: json.dumps(json.loads(text), indent="\t", sort_keys=True).encode(),
    "one line, reals": lambda text: json.dumps(reals(json.loads(text))).encode(),
    "later members": lambda text: text.replace('"calls":', '"new": [{}], "calls":').encode(),
}


@pytest.mark.parametrize("way", RESAVED)
def test_a_report_that_was_saved_again_reads_the_same(saved, tmp_path, way):
    path = tmp_path / "again.json"
    path.write_bytes(RESAVED[way](saved["usual"].read_text()))
    assert printed("report", path, "--format", "json") == saved["usual"].read_text()


def test_a_full_disk_gives_the_text_on_the_terminal(saved):
    result = execprof("report", saved["usual"], "--format", "csv", "-o", "/dev/full")
    assert (result.returncode, result.stdout) == (1, printed("report", saved["usual"]))
    assert "No space left" in result.stderr and "free some space" in result.stderr

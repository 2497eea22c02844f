"""Saving reports, editing them, and reading them with report and diff."""

import json

from harness import ROOT, Report, Tracer, execprof

RELEASED = sorted((ROOT / "tests/e2e/saved").glob("*.json"))
OLD = {path.stem: path for path in RELEASED}


def save(path, target, arguments, *request):
    with Tracer(target.pid, *arguments) as tracer:
        target.run(*request)
        path.write_text(tracer.text())
    return path


def printed(*arguments, **options):
    result = execprof(*arguments, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def as_json(*arguments):
    return Report(json.loads(printed(*arguments, "--format", "json")))


def changes(*arguments):
    return {change["name"]: change for change in as_json("diff", *arguments)["changes"]}


def edited(path, tmp_path, edit):
    report = json.loads(path.read_text())
    edit(report)
    changed = tmp_path / f"edited-{len(list(tmp_path.iterdir()))}.json"
    changed.write_text(json.dumps(report))
    return changed


def elsewhere(path, tmp_path, edit=lambda report: None):
    """The same numbers, as if from another host."""

    def move(report):
        for process in (report["target"], *report["processes"]):
            process["host"] = f"host{len(list(tmp_path.iterdir()))}"
        edit(report)

    return edited(path, tmp_path, move)

"""No output loses a file: not to a failure, not through a link, and not as one of its inputs."""

import json
import os
import stat
import subprocess

import pytest

from harness import (
    NOBODY,
    Tracer,
    assert_fails,
    execprof,
    fill,
    small_disk,
    trace_command,
    wait_until,
)

NOTHING = ["--py", "__main__:nothing"]
EXIT = ["--native", "libc:exit"]
OLD = "the old file\n"
SUDO = os.environ | {"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}


def names_in(directory):
    return sorted(path.name for path in directory.iterdir())


def old_file(path):
    path.write_text(OLD)
    return path


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    directory = tmp_path_factory.mktemp("saved")
    trace_command(directory, EXIT, "true")
    return directory / "report.json"


@pytest.fixture
def home(public, request):
    """A directory of the user who ran sudo."""
    (directory := public / request.node.name).mkdir()
    os.chown(directory, NOBODY, NOBODY)
    return directory


def test_a_full_disk_leaves_the_old_file(saved, any_target, tmp_path):
    actions = [
        ["report", saved],
        ["diff", saved, saved],
        ["inspect", "-p", any_target.pid],
        [*EXIT, "--", "true"],
        ["--interval", 1, *EXIT, "--", "true"],
    ]
    with small_disk(tmp_path / "disk", 64) as disk:
        path = old_file(disk / "old")
        fill(disk)
        for action in actions:
            is_subcommand = not action[0].startswith("-")
            result = execprof(*action[:is_subcommand], "-o", path, *action[is_subcommand:])
            assert result.returncode == 1 and "No space left" in result.stderr
            assert (path.read_text(), names_in(disk)) == (OLD, ["ballast", "old"])


def test_a_timeline_that_fills_the_disk_leaves_the_old_one(any_target, tmp_path):
    with small_disk(tmp_path / "disk", 64) as disk:
        path = old_file(disk / "old")
        with Tracer(any_target.pid, *NOTHING, "--trace", path) as tracer:
            any_target.run("call_nothing", 5000)
            assert tracer.report(status=1).calls() == {"nothing": 5000}
        assert "it is left as it was" in tracer.messages
        assert (path.read_text(), names_in(disk)) == (OLD, ["old"])


@pytest.mark.parametrize("flags", [[], ["--interval", 0.01]])
def test_a_mistyped_pattern_with_a_command_that_succeeds(flags, any_python, tmp_path):
    report, timeline = old_file(tmp_path / "report"), old_file(tmp_path / "timeline")
    outputs = ["-o", report, "--trace", timeline, *flags]
    result = execprof(*outputs, "--py", "json:dupms", "--", any_python, "-c", "import json")
    assert result.returncode == 1 and "json:dupms" in result.stderr
    assert (report.read_text(), timeline.read_text()) == (OLD, OLD)
    assert names_in(tmp_path) == ["report", "timeline"]


def test_a_commands_own_failure_comes_before_ours():
    assert execprof(*EXIT, "-o", "/dev/full", "--", "true").returncode == 1
    assert execprof(*EXIT, "-o", "/dev/full", "--", "sh", "-c", "exit 7").returncode == 7


def test_a_list_that_cannot_be_written_is_a_failure():
    with open("/dev/full", "w") as full:
        result = execprof(*EXIT, "--list", "--", "true", stdout=full)
    assert result.returncode == 1 and "No space left" in result.stderr


def test_a_killed_run_leaves_the_old_files_and_its_timeline(any_target, tmp_path):
    report, timeline = old_file(tmp_path / "report"), old_file(tmp_path / "timeline")
    with Tracer(any_target.pid, *NOTHING, "-o", report, "--trace", timeline):
        any_target.run("call_nothing", 3)
        (draft,) = tmp_path.glob("*.partial")
        wait_until(lambda: draft.read_text().count('"E"') == 3)
    assert (report.read_text(), timeline.read_text()) == (OLD, OLD)
    assert [event["ph"] for event in json.loads(draft.read_text())].count("E") == 3


def test_a_log_of_intervals_can_be_followed(any_target, tmp_path):
    log = old_file(tmp_path / "log")
    with Tracer(any_target.pid, *NOTHING, "--interval", 0.05, "-o", log) as tracer:
        any_target.run("call_nothing", 3)
        wait_until(lambda: '"nothing"' in log.read_text())
        inode = log.stat().st_ino
        tracer.text()
    assert (log.stat().st_ino, names_in(tmp_path)) == (inode, ["log"])
    assert json.loads(log.read_text().splitlines()[-1])["methods"][0]["calls"] == 3


def test_a_replaced_file_keeps_its_owner_its_mode_and_its_links(tmp_path):
    report, timeline = old_file(tmp_path / "report"), old_file(tmp_path / "timeline")
    os.chown(report, 1234, 5678)
    report.chmod(0o640)
    (link := tmp_path / "link").symlink_to("report")
    assert execprof(*EXIT, "-o", link, "--trace", timeline, "--", "true").returncode == 0
    status = report.stat()
    assert (status.st_uid, status.st_gid, stat.S_IMODE(status.st_mode)) == (1234, 5678, 0o640)
    assert link.is_symlink() and "exit" in report.read_text() and json.loads(timeline.read_text())
    assert names_in(tmp_path) == ["link", "report", "timeline"]


def test_pipes_and_given_descriptors_are_written_directly(saved, tmp_path):
    text = execprof("report", saved).stdout
    assert execprof("report", saved, "-o", "/dev/stdout", env=SUDO).stdout == text
    with old_file(tmp_path / "log").open("a") as log:
        execprof("report", saved, "-o", "/dev/fd/1", stdout=log)
    assert (tmp_path / "log").read_text() == OLD + text
    os.mkfifo(pipe := tmp_path / "pipe")
    with subprocess.Popen(["cat", pipe], stdout=subprocess.PIPE, text=True) as reader:
        execprof("report", saved, "-o", pipe)
        assert reader.stdout.read() == text


def test_no_output_overwrites_an_input(saved, tmp_path):
    (report := tmp_path / "a.json").write_text(text := saved.read_text())
    (link := tmp_path / "link").symlink_to(report)
    for arguments in (["report", report], ["report", saved, link], ["diff", saved, report]):
        assert_fails(execprof(*arguments, "-o", report), "is an input", status=2)
    with report.open() as given:
        result = execprof("report", "-", "-o", link, stdin=given, input=None)
    assert_fails(result, "is an input", status=2)
    assert report.read_text() == text
    (preset := tmp_path / "preset").write_text("whole native libc:exit")
    for flag in ("-o", "--trace", "--metrics"):
        result = execprof("--preset", preset, flag, preset, "--", "true")
        assert_fails(result, "is an input", status=2)
    assert preset.read_text() == "whole native libc:exit"


def test_no_output_overwrites_another(tmp_path):
    (tmp_path / "link").symlink_to("new")
    for flags in ("-o new --trace ./new", "-o link --metrics new", "--trace link --metrics new"):
        assert_fails(execprof(*flags.split(), "--", "true", cwd=tmp_path), "twice", status=2)
    assert names_in(tmp_path) == ["link"]


@pytest.mark.parametrize("flag", ["-o", "--trace", "--metrics", "--dump-tensors"])
def test_a_link_does_not_lend_the_user_roots_rights(flag, home):
    (roots := home / "roots").mkdir(0o755)
    old_file(roots / "file")
    for name, target in [("file", "roots/file"), ("new", "roots/new"), ("directory", "roots")]:
        (home / name).symlink_to(target)
        os.lchown(home / name, NOBODY, NOBODY)
    for name in ("file", "new", "directory/file", "directory/new"):
        result = execprof(flag, home / name, "--", "true", env=SUDO)
        is_linked_file = flag == "--metrics" and "/" not in name
        assert_fails(result, "not a plain file" if is_linked_file else "through a link")
    assert ((roots / "file").read_text(), names_in(roots)) == (OLD, ["file"])


def test_a_link_to_where_the_user_may_write_is_followed(saved, home):
    (home / "link").symlink_to("new")
    for _ in range(2):
        assert execprof("report", saved, "-o", home / "link", env=SUDO).returncode == 0
        assert (home / "new").stat().st_uid == NOBODY and "exit" in (home / "new").read_text()


def test_another_users_link_in_a_shared_directory_is_refused(saved, tmp_path):
    (shared := tmp_path / "shared").mkdir()
    shared.chmod(0o1777)
    (link := shared / "link").symlink_to(old_file(tmp_path / "file"))
    os.lchown(link, NOBODY, NOBODY)
    assert_fails(execprof("report", saved, "-o", link), "Permission denied")
    assert link.read_text() == OLD

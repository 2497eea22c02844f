"""Under sudo, a command runs as the user who asked, and that user owns what is written.

Without sudo, the profiler gives the line to run.
"""

import json
import os
import pwd
import re
import subprocess

import pytest

import harness
from harness import NOBODY, Report, as_user, compile_workload, execprof
from terminal import Terminal

WHO = "import os; print([*os.getresuid(), *os.getresgid(), *os.getgroups()], os.environ['HOME'])"


def sudo(uid, gid=None):
    """What sudo leaves in the environment."""
    return os.environ | {"SUDO_UID": str(uid), "SUDO_GID": str(gid or uid), "HOME": "/root"}


def test_the_command_is_that_user_and_is_traced_exactly(public, tmp_path):
    files = [tmp_path / name for name in ("report", "timeline", "metrics")]
    outputs = ["--format=json", "-o", files[0], "--trace", files[1], "--metrics", files[2]]
    script = f"{WHO}; import colorsys; colorsys.rgb_to_yiq(0, 0, 0)"
    arguments = [*outputs, "--py", "colorsys:*", "--", "/usr/bin/python3", "-c", script]
    result = execprof(*arguments, env=sudo(NOBODY), cwd=public)
    assert result.stdout == f"{[NOBODY] * 7} {pwd.getpwuid(NOBODY).pw_dir}\n"
    report = Report(json.loads(files[0].read_text()))
    report.assert_exact()
    assert report.calls() == {"rgb_to_yiq": 1}
    assert {(file.stat().st_uid, file.stat().st_gid) for file in files} == {(NOBODY, NOBODY)}


def test_the_users_groups_and_a_user_without_an_account(tmp_path):
    (tmp_path / "group").write_text("video:x:44:nobody\n")
    script = 'mount --bind "$0" /etc/group && exec "$@"'
    prefix = ["unshare", "--mount", "sh", "-c", script, tmp_path / "group"]
    for uid, expected in ((NOBODY, f"{NOBODY} 44\n"), (54321, "54321\n")):
        result = execprof("-o/dev/null", "--", "id", "-G", env=sudo(uid), prefix=prefix)
        assert result.stdout == expected


def test_a_file_that_exists_keeps_its_owner(tmp_path):
    (tmp_path / "roots").touch()
    execprof("-o", tmp_path / "roots", "--", "true", env=sudo(NOBODY))
    assert (tmp_path / "roots").stat().st_size and (tmp_path / "roots").stat().st_uid == 0


@pytest.mark.parametrize("uid", ["0", "", "-1", "7x", "4294967295"])
def test_root_stays_root(uid):
    assert execprof("-o/dev/null", "--", "id", "-u", env=sudo(uid, 7)).stdout == "0\n"


def test_nothing_of_the_users_runs_as_root(public, tmp_path):
    """A program names its own loader, which is asked for the libraries before the start."""
    spy, log = public / "loader", public / "log"
    (tmp_path / "spy.c").write_text(
        f'#include <stdio.h>\n#include <unistd.h>\nint main(void) {{ fprintf(fopen("{log}", "a"), '
        '"%d\\n", geteuid()); }'
    )
    compile_workload("cc", tmp_path / "spy.c", spy, "-static")
    compile_workload("cc", tmp_path / "spy.c", public / "spied", f"-Wl,--dynamic-linker={spy}")
    log.touch()
    subprocess.run(["chmod", "a+rwx", log, spy, public / "spied"], check=True)
    execprof("--list", "--", public / "spied", env=sudo(NOBODY))
    assert set(log.read_text().split()) == {str(NOBODY)}


@pytest.mark.parametrize("uid", [NOBODY, 0])
def test_a_command_gets_no_capability_of_ours(uid, public_command):
    command = ["grep", "^Cap[IPEA]", "/proc/self/status"]
    granted = as_user(uid, "bpf", "perfmon", "sys_ptrace", "dac_read_search", "sys_admin")
    alone = subprocess.check_output([*as_user(uid), *command], text=True)
    assert "CapAmb:\t0000000000000000" in alone
    assert execprof("-o/dev/null", "--", *command, prefix=granted).stdout == alone


def sudo_line(*arguments, **options):
    """The words that a shell makes of the line that an unprivileged run suggests."""
    result = execprof(*arguments, prefix=as_user(NOBODY), **options)
    assert result.returncode == 1 and "\x1b" not in result.stderr
    line = re.search(r"^  sudo (.*)\n\Z", result.stderr, re.M)[1]
    return subprocess.check_output(["bash", "-c", f"printf '%s\\0' {line}"], text=True).split("\0")[
        :-1
    ]


def test_without_privileges_it_gives_the_exact_line(any_target, public_command):
    pid, path = str(any_target.pid), str(harness.COMMAND)
    awkward = ["--py", "app:*.<locals>.f", "--note", "it's $HOME \\ é", "--note", "\x1b[2J'\nabc"]
    for arguments in (["-p", pid, *awkward, "--note", ""], ["inspect", "-p", pid], ["doctor"]):
        assert sudo_line(*arguments) == [path, *arguments]
    assert "sudo /" not in execprof("-p", 2**31 - 1, prefix=as_user(NOBODY)).stderr


def test_the_line_has_the_commands_path_and_puts_no_value_in_a_log(public_command, tmp_path):
    path, options = str(harness.COMMAND), {"env": os.environ | {"PATH": "/usr/bin"}}
    command = ["python3", "serve.py", "--hf-token", "SECRET"]
    found = ["/usr/bin/python3", *command[1:]]
    assert sudo_line("--", *command[:2], **options) == [path, "--", *found[:2]]
    assert sudo_line("--", *command, **options) == [path, "--", *found[:3], "..."]
    with Terminal(tmp_path / "socket", 300) as terminal:
        terminal.type(" ".join(["PATH=/usr/bin", *as_user(NOBODY), path, "--", *command]), "Enter")
        terminal.expect(f"^  sudo {path} -- {' '.join(found)}$")

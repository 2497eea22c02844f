"""Under sudo, a command runs as the user who asked, and that user owns what is written."""

import json
import os
import pwd
import subprocess

import pytest

from harness import NOBODY, Report, as_user, compile_workload, execprof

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

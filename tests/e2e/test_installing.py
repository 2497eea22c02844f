"""Each way to install, outside the checkout, and the example profiled with it."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness import PATIENCE, ROOT, Child, read_line


def run(*argv, **options):
    argv = [str(word) for word in argv]
    result = subprocess.run(argv, capture_output=True, text=True, timeout=3 * PATIENCE, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def make(*arguments):
    env = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    run("make", "-C", ROOT, *arguments, env=env)


@pytest.fixture(scope="module")
def example():
    """The example's PID. It would keep a core busy, so it is stopped while nothing profiles it."""
    with Child([sys.executable, ROOT / "examples/tiny_sd.py"], stdout=subprocess.PIPE) as child:
        assert int(read_line(child.process.stdout)) == child.pid
        os.kill(child.pid, signal.SIGSTOP)
        yield child.pid


@contextlib.contextmanager
def running(pid):
    os.kill(pid, signal.SIGCONT)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGSTOP)


def assert_profiles(pid, *command):
    with running(pid):
        report = json.loads(run(*command, "-p", pid, "-d", 1, "--format", "json", cwd="/"))
    assert any(row["name"] == "component/unet" and row["calls"] for row in report["components"])


def files_in(directory):
    return sorted(str(p.relative_to(directory)) for p in directory.rglob("*") if not p.is_dir())


def test_make_install(example, tmp_path):
    stage = tmp_path / "a stage"
    places = f"DESTDIR={stage}", "PREFIX=/opt/prof"
    make("install", *places)
    assert files_in(stage / "opt/prof") == [
        "bin/execprof-bpf",
        "include/execprof.h",
        "lib/libexecprof.so",
        "lib/libexecprof.so.0",
        "lib/pkgconfig/execprof.pc",
        "share/bash-completion/completions/execprof-bpf",
        "share/execprof-bpf/presets/llama.cpp.preset",
        "share/execprof-bpf/presets/transformers.preset",
        "share/man/man1/execprof-bpf.1",
    ]
    assert_profiles(example, stage / "opt/prof/bin/execprof-bpf")

    (tmp_path / "root").symlink_to(stage)
    lib = tmp_path / "root/opt/prof/lib"
    env = os.environ | {"PKG_CONFIG_PATH": f"{lib}/pkgconfig", "LD_LIBRARY_PATH": str(lib)}
    env["PKG_CONFIG_SYSROOT_DIR"] = str(tmp_path / "root")
    flags = run("pkg-config", "--cflags", "--libs", "execprof", env=env).split()
    run(
        "cc", "-O2", "-Wall", "-Werror", ROOT / "examples/scope.c", *flags, "-o", tmp_path / "scope"
    )
    said = run(tmp_path / "scope", env=env)
    assert re.match(r"steady: 20 calls, .*\nall: 21 calls, (?s:.*)\ndenoise +21 ", said)
    in_cxx = "#include <execprof.h>\nint main() { return execprof_scope__close(0, 0); }"
    run("g++", "-Wall", "-Werror", "-xc++", "-", *flags, "-o", tmp_path / "cxx", input=in_cxx)

    make("uninstall", *places)
    assert files_in(stage) == []


def test_the_library_exports_its_header_and_no_more():
    library = ROOT / "build/libexecprof.so"
    exported = re.findall(r" [^A] (\w+)", run("nm", "--dynamic", "--defined-only", library))
    declared = re.findall(
        r"^[^ /\t].*?\b(execprof\w*__\w+)\(", (ROOT / "user/execprof.h").read_text(), re.M
    )
    assert sorted(exported) == sorted(declared)
    assert "soname: [libexecprof.so.0]" in run("readelf", "--dynamic", library)


def test_the_static_build_needs_no_other_file(example, tmp_path):
    make("static")
    shutil.copy(ROOT / "build/static/execprof-bpf", tmp_path)
    mounts = "mount --rbind /proc proc && mount --rbind /sys sys"
    for name in ("proc", "sys"):
        (tmp_path / name).mkdir()
    enter = f'cd {tmp_path} && {mounts} && exec chroot . /execprof-bpf "$@"'
    assert_profiles(example, "unshare", "--mount", "sh", "-c", enter, "sh")


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_pip(example, tmp_path, source):
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    pip = [sys.executable, "-m", "pip", "--quiet"]
    env = os.environ | {"CFLAGS": "-O0"}  # which is quicker
    if source == "wheel":
        run(*pip, "wheel", "--no-build-isolation", "--wheel-dir", tmp_path, ROOT)
        (what,) = tmp_path.glob("execprof_bpf-*-py3-none-manylinux_2_*_x86_64.whl")
        verdict = " ".join(run(sys.executable, "-m", "auditwheel", "show", what).split())
        assert f'following platform tag: "{what.stem.rpartition("-")[2]}"' in verdict
    else:
        what = f"git+file://{ROOT}"
    run(sys.executable, "-m", "pip", "--python", python, "install", what, env=env)
    assert_profiles(example, tmp_path / "venv/bin/execprof-bpf")
    script = f"""if True:
        import execprof, time
        with execprof.Scope({example}) as scope:
            while not any(row.calls for row in scope.stats().components):
                time.sleep(0.1)
        print(execprof.__file__, *(row.name for row in scope.stats().components))"""
    with running(example):
        path, *names = run(python, "-I", "-c", script, cwd="/").split()
    assert Path(path).is_relative_to(tmp_path) and "component/unet" in names
    assert Path(path).with_name("py.typed").exists()
    needed = re.findall(r"=> (\S+)", run("ldd", Path(path).with_name("libexecprof.so.0")))
    outside = {Path(file).name for file in needed if not Path(file).is_relative_to(tmp_path)}
    assert outside == {"libc.so.6", "libm.so.6"}

"""Puts the command and the library in the wheel. make builds them.

The command is static. The library cannot be, since the distributions' static libraries are not
position-independent. So the wheel has a copy of each shared library that it needs, but for glibc.
As in a wheel that auditwheel has repaired, each copy has a name of its own, so that it never takes
the place of a library that the process has or will load.
"""

import hashlib
import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

COMMAND = "build/static/execprof-bpf"
LIBRARY = "build/libexecprof.so.0"
STAGE = "build/wheel"
GLIBC = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread))\.so\.\d+")


def _run(*argv: str | Path) -> str:
    """Without build isolation, patchelf is in an environment that need not be active."""
    path = os.pathsep.join([os.environ["PATH"], sysconfig.get_path("scripts")])
    env = os.environ | {"PATH": path, "LC_ALL": "C"}
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True, env=env).stdout


def _dependencies(library: Path) -> dict[str, Path]:
    """The file of each library that this one needs, directly or not, by its soname."""
    found = re.findall(r"^\t(\S+) => (.*) \(0x", _run("ldd", library), re.M)
    return {soname: Path(path) for soname, path in found if not GLIBC.fullmatch(soname)}


def _own_name(soname: str, file: Path) -> str:
    return soname.replace(".so", f"-{hashlib.sha256(file.read_bytes()).hexdigest()[:8]}.so", 1)


def _bundle(library: Path, stage: Path) -> list[Path]:
    """Copy the library and its dependencies to `stage`, where they find one another."""
    files = _dependencies(library)
    names = {soname: _own_name(soname, file) for soname, file in files.items()}
    renames = [word for pair in names.items() for word in ("--replace-needed", *pair)]
    shutil.rmtree(stage, ignore_errors=True)
    stage.mkdir()
    for soname, file in (files | {library.name: library}).items():
        copy = stage / names.get(soname, soname)
        shutil.copy(file, copy)
        _run("patchelf", *renames, copy)
        _run("patchelf", "--set-soname", copy.name, copy)
        _run("patchelf", "--set-rpath", "$ORIGIN", copy)
    return sorted(stage.iterdir())


def _platform(libraries: list[Path]) -> str:
    """The tag of the earliest glibc that has all that these use."""
    needs = _run("readelf", "--version-info", *libraries)
    minor = max(map(int, re.findall(r"Name: GLIBC_2\.(\d+)", needs)))
    return f"manylinux_2_{minor}_x86_64"


class Make(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        make = ["make", f"-j{os.cpu_count()}", "BUILD=build", COMMAND, LIBRARY]
        if subprocess.run(make, cwd=self.root).returncode:
            raise SystemExit("make has failed; `make packages` in a clone installs what it needs")
        libraries = _bundle(Path(self.root, LIBRARY), Path(self.root, STAGE))
        for library in libraries:
            build_data["force_include"][str(library)] = f"execprof/{library.name}"
        build_data["shared_scripts"][COMMAND] = os.path.basename(COMMAND)
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{_platform(libraries)}"

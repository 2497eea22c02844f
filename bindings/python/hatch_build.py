"""Puts the command and the library in the wheel. make builds them."""

import os
import subprocess
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

COMMAND = "build/static/execprof-bpf"
LIBRARY = "build/libexecprof.so.0"


class Make(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        make = ["make", f"-j{os.cpu_count()}", "BUILD=build", COMMAND, LIBRARY]
        if subprocess.run(make, cwd=self.root).returncode:
            raise SystemExit("make has failed; `make packages` in a clone installs what it needs")
        build_data["force_include"][LIBRARY] = f"execprof/{os.path.basename(LIBRARY)}"
        build_data["shared_scripts"][COMMAND] = os.path.basename(COMMAND)
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-linux_x86_64"

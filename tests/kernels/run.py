"""Runs pytest in a guest of each kernel, side by side, and ends with the worst of its statuses.

Usage: run.py IMAGE... -- [PYTEST_ARGUMENT...]
Without arguments for pytest, it runs the tests of core.txt.
"""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from guest import Guest, GuestError, Kernel, accelerator

HERE = Path(__file__).resolve().parent
COMPILERS = ["cc", "g++", "clang++"]
PASSED_ON = ["CI", "EXECPROF", "EXECPROF_DEBUG", "HOME", "TEST_PYTHONS"]


def pytest_command(arguments: list[str]) -> list[str]:
    lines = (HERE / "core.txt").read_text().splitlines()
    core = [line for line in lines if line and not line.startswith("#")]
    options = ["--color=no", "-o", "testpaths=tests/e2e tests/kernels"]
    return [sys.executable, "-m", "pytest", *options, *(arguments or core)]


def prepare(work: Path) -> dict[str, str]:
    """Lays out what the host and the guests share, and returns the environment that names it."""
    work.chmod(0o755)  # for tests that give up root
    for name in ("bin", "compiled", "tmp"):
        (work / name).mkdir()
    for name in COMPILERS:
        (work / "bin" / name).symlink_to(HERE / "compiler")
    return {name: os.environ[name] for name in PASSED_ON if name in os.environ} | {
        "LANG": "C.UTF-8",
        "PATH": f"{work}/bin:{os.environ['PATH']}",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTHONPYCACHEPREFIX": f"{work}/bytecode",
        "TEST_COMPILED": f"{work}/compiled",
        "TMPDIR": f"{work}/tmp",
    }


def rehearse(pytest: list[str], environment: dict[str, str]) -> None:
    """Runs the fixtures alone on the host, which leaves the guests their bytecode and workloads.

    Whatever fails here fails in a guest too, and is reported from there.
    """
    subprocess.run([*pytest, "--setup-only"], env=environment, capture_output=True)


def run_in_guest(kernel: Kernel, work: Path, pytest: list[str], environment: dict[str, str]) -> int:
    own = {"PYTHONDONTWRITEBYTECODE": "1", "TEST_GUEST": "1", "TEST_RELEASE": kernel.release}
    try:
        return Guest(kernel, Path(tempfile.mkdtemp(dir=work))).run(pytest, environment | own)
    except GuestError as error:
        print(error, file=sys.stderr)
        return 1


def main(images: list[str], arguments: list[str]) -> int:
    try:
        kernels = [Kernel(image) for image in images]
    except (GuestError, OSError) as error:
        sys.exit(str(error))
    print(f"Booting {', '.join(k.release for k in kernels)} with {accelerator()}", flush=True)
    with tempfile.TemporaryDirectory(prefix="execprof-") as directory:
        work = Path(directory)
        pytest, environment = pytest_command(arguments), prepare(work)
        rehearse(pytest, environment)
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            return max(pool.map(lambda k: run_in_guest(k, work, pytest, environment), kernels))


if __name__ == "__main__":
    if "--" not in sys.argv[2:]:
        sys.exit(__doc__)
    split = sys.argv.index("--")
    sys.exit(main(sys.argv[1:split], sys.argv[split + 1 :]))

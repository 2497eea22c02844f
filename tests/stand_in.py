"""The CUDA stand-in of workloads/stand_in/: building it, scripts for it, and its truth."""

import os
import subprocess
from pathlib import Path

from harness import WORKLOADS, Target

SOURCES = WORKLOADS / "stand_in"
NATIVE = ["--native", "pipeline:stage_*"]
NATIVE_ROWS = [f"stage_{number:02}" for number in range(60)]
PYTHON = ["--preset", "diffusers"]
PYTHON_ROWS = [
    "component/text_encoder",
    "component/unet",
    "scheduler.step",
    "component/vae.decode",
    "image_processor.postprocess",
]
TEXT_ENCODER, UNET, SCHEDULER, VAE, POSTPROCESS = range(5)


class StandIn:
    """With a driver, or as a runtime that shows none."""

    def __init__(self, directory, with_driver=True):
        self.directory = Path(directory)
        self.actions, self.program = self.directory / "libactions.so", self.directory / "pipeline"
        if with_driver:
            self.link("libcuda.so.1", ["driver.c"])
            self.link("libcudart.so", ["runtime.c"], "-l:libcuda.so.1")
        else:
            self.link("libcudart.so", ["runtime.c", "driver.c"], "-fvisibility=hidden", "-s")
        self.link("libactions.so", ["actions.c"], "-lcudart", *["-l:libcuda.so.1"] * with_driver)
        self.link("pipeline", ["pipeline.c"], "-lactions")

    def link(self, name, sources, *flags):
        argv = ["cc", "-O2", "-D_GNU_SOURCE", "-pthread", "-o", self.directory / name]
        argv += ["-fno-omit-frame-pointer", "-fno-optimize-sibling-calls"]
        argv += ["-shared", "-fPIC"] * name.startswith("lib")
        argv += [SOURCES / source for source in sources]
        argv += [f"-L{self.directory}", f"-Wl,-rpath,{self.directory}", *flags, "-lm"]
        subprocess.run(argv, check=True)

    def native(self, **settings):
        return start([self.program], settings)

    def python(self, python, loaded=True, **settings):
        argv = [python, WORKLOADS / "gpu_pipeline.py", self.actions, *["sync"] * loaded]
        return start(argv, settings)


def start(argv, settings):
    """Its waits sleep unless told otherwise, and it goes first when it wakes."""
    settings = {"STAND_IN_SLEEPS": 1} | settings
    environment = os.environ | {name: str(value) for name, value in settings.items()}
    return Target("nice", "-n", -15 * settings["STAND_IN_SLEEPS"], *argv, env=environment)


def script(*parts):
    return ";".join(parts)


def stage(number, *parts):
    return script(f"stage {number}", *parts, "end")


def generation(steps, launches, kernel_us, decode="launch 0 300 100"):
    """A request with no sync but the one that fetches the image."""
    step = script(
        stage(UNET, f"launch 0 {launches} {kernel_us}"), stage(SCHEDULER, "launch 0 10 2")
    )
    return script(
        stage(TEXT_ENCODER, "upload 0 616", "launch 0 100 10"),
        *[step] * steps,
        stage(VAE, decode),
        stage(POSTPROCESS, "fetch 0 786432"),
    )


def truth_of(books, number):
    """The stage's settled time, as read just inside it."""
    return books["stages"][number]["settled"][0]


def assert_bounds_hold(report, books, names):
    """For each stage that ran. The truth lies between the readings inside it and outside it.

    It is checked both ways: with all threads' work in a thread's finish, and with only its own.
    The one allowance is for the syncs that the stand-in knows to have returned late.
    """
    for name, stage_books in zip(names, books["stages"], strict=False):
        if not stage_books["counts"]["calls"]:
            continue
        settled = report.row(name)["settled"]
        low, high = settled["low_ns"], settled["high_ns"]
        for inside, outside in (stage_books["settled"], stage_books["own_settled"]):
            allowance = 0 if settled["status"] == "exact" else books["lateness_ns"]
            assert low <= outside + allowance, (name, settled, stage_books)
            assert high is None or high >= inside - allowance, (name, settled, stage_books)
        assert (settled["status"] == "exact") == (low == high)
        assert high is not None or settled["status"] == "unresolved"


def assert_counts_equal(report, books, names):
    for name, stage_books in zip(names, books["stages"], strict=False):
        if (counts := stage_books["counts"])["calls"]:
            assert {key: report.row(name)[key] for key in counts} == counts, report.row(name)

"""On a real GPU, with nvcc and PyTorch. It uses unittest, as a GPU host may have no pytest."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from statistics import median

from harness import WORKLOADS, Target, Tracer, trace, trace_command

HERE = Path(__file__).parent
STAGES = ["--native", "stage_*"]
PIPELINE = ["--preset", "diffusers"]
STEPS = 20
# What CUDA events and the probes may disagree by, since each lies just outside the other.
SLACK_SHARE, SLACK_NS_A_CALL = 0.01, 100_000


def has_gpu():
    return shutil.which("nvidia-smi") and "GPU" in subprocess.getoutput("nvidia-smi -L")[:3]


def build_example(test_class):
    test_class.directory = Path(test_class.enterClassContext(tempfile.TemporaryDirectory()))
    example = test_class.directory / "stages"
    subprocess.run(["nvcc", "-O2", HERE / "stages.cu", "-o", example], check=True)
    return example


def start_pipeline():
    environment = os.environ | {"PYTHONPATH": str(WORKLOADS)}
    return Target(sys.executable, HERE / "torch_pipeline.py", env=environment)


class Comparisons(unittest.TestCase):
    def assert_within_bounds(self, report, truths):
        for name, truth in truths.items():
            row = report.row(name)
            settled, slack = row["settled"], SLACK_SHARE * truth + SLACK_NS_A_CALL * row["calls"]
            print(f"\n  {name}: {truth:.0f} ns by events; {settled}", end="")
            self.assertLessEqual(settled["low_ns"], truth + slack)
            self.assertGreaterEqual(settled["high_ns"], truth - slack)

    def assert_near(self, report, truths, *members, share=0.1):
        for name, truth in truths.items():
            for member in members:
                settled = report.row(name)["settled"]
                self.assertIsNotNone(settled[member], (name, settled))
                self.assertAlmostEqual(settled[member], truth, delta=share * truth, msg=name)

    def with_and_without(self, target, arguments, *request):
        """The medians of interleaved runs."""
        times = {False: [], True: []}
        for traced in [False, True] * 3:
            with Tracer(target.pid, *arguments) if traced else contextlib.nullcontext():
                times[traced] += [target.run(*request) for _ in range(5)]
        return median(times[True]), median(times[False])


@unittest.skipUnless(shutil.which("nvcc"), "no GPU toolkit")
class Building(unittest.TestCase):
    def test_the_example_has_its_stages(self):
        symbols = subprocess.check_output(["nm", build_example(type(self))], text=True)
        self.assertEqual(symbols.count(" T stage_"), 3)


@unittest.skipUnless(has_gpu(), "no GPU")
class CudaC(Comparisons):
    @classmethod
    def setUpClass(cls):
        cls.example = build_example(cls)
        cls.target = cls.enterClassContext(Target(cls.example))

    def traced(self, style):
        truths, report = trace(self.target, STAGES, style, STEPS)
        report.assert_exact()
        self.assert_within_bounds(report, truths)
        return truths, report

    def test_counts(self):
        _, report = self.traced("item")
        launches = {row["name"]: row["launches"] for row in report["methods"]}
        expected = {"stage_encode": 100, "stage_denoise": 2500 * STEPS, "stage_decode": 10}
        self.assertEqual(launches, expected)
        self.assertEqual(report.calls()["cuStreamSynchronize"], STEPS + 2)
        self.assertEqual(sum(row["bytes_to_host"] for row in report["cuda"]), 4 * (STEPS + 2))

    def test_stages_between_syncs(self):
        truths, report = self.traced("sync")
        self.assert_near(report, truths, "low_ns", "high_ns")
        self.assert_near(report, self.target.run("fence", STEPS), "estimate_ns")

    def test_stages_followed_by_a_small_copy(self):
        truths, report = self.traced("item")
        self.assert_near(report, truths, "estimate_ns")

    def test_a_full_queue(self):
        truths, report = self.traced("nothing")
        self.assert_near(report, {"stage_denoise": truths["stage_denoise"]}, "estimate_ns")
        self.assertEqual(report["methods"][0]["name"], "stage_denoise")
        self.assertEqual(report["methods"][0]["bound_by"], "gpu")

    def test_blocking(self):
        """Each launch then costs some microseconds more, which only long kernels hide."""
        arguments = ["--blocking", *STAGES]
        report = trace_command(self.directory, arguments, self.example, "nothing", 2)
        self.assertEqual({row["settled"]["status"] for row in report["methods"]}, {"exact"})
        fenced = self.target.run("fence", 2)
        self.assert_near(report, {"stage_decode": fenced["stage_decode"]}, "low_ns")

    def test_overhead(self):
        traced, plain = self.with_and_without(self.target, [], "launches", 200)
        print(f"\n  a launch: {plain:.0f} ns, and {traced - plain:.0f} ns more when traced")
        self.assertGreater(plain, 0)


@unittest.skipUnless(has_gpu(), "no GPU")
class PyTorch(Comparisons):
    @classmethod
    def setUpClass(cls):
        cls.target = cls.enterClassContext(start_pipeline())

    def traced(self, style):
        truths, report = trace(self.target, PIPELINE, "generate", style)
        self.assert_within_bounds(report, truths)
        return truths, report

    def test_counts_equal_the_profilers(self):
        _, report = self.traced("item")
        ours = {
            "launches": report.row("E2E execute")["launches"],
            "syncs": report.calls("Images")["cuStreamSynchronize"],
        }
        with start_pipeline() as twin:  # that profiler stays loaded, and would slow the other tests
            self.assertEqual(ours, twin.run("count_with_profiler", "item"))

    def test_stages_between_syncs(self):
        truths, report = self.traced("sync")
        self.assert_near(report, truths, "low_ns", "high_ns")
        self.assert_near(report, self.target.run("generate", "fence"), "estimate_ns")

    def test_a_stray_item(self):
        truths, report = self.traced("item")
        self.assert_near(report, truths, "estimate_ns")
        site = report["sync_sites"][0]
        line = Path(site["file"]).read_text().splitlines()[site["line"] - 1]
        self.assertTrue(line.endswith("# the stray item"), site)
        self.assertEqual(site["calls"], STEPS + 1)

    def test_no_sync_at_all(self):
        _, report = self.traced("nothing")
        self.assertEqual(report["components"][0]["name"], "component/unet")

    def test_overhead(self):
        traced, plain = self.with_and_without(self.target, PIPELINE, "time_request", "nothing")
        print(
            f"\n  a request: {plain / 1e6:.1f} ms, and {traced / plain:.3f} times that when traced"
        )
        self.assertGreater(plain, 0)


if __name__ == "__main__":
    unittest.main(verbosity=2)

"""On a real GPU, with nvcc, PyTorch, diffusers and transformers. It needs no network.

It runs doctor, saves torch.profiler's traces, runs the tests, and prints what tracing costs. Where
doctor finds that BPF is not allowed, it ends after the traces. It uses unittest, as a GPU host may
have no pytest.
"""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import traceback
import unittest
from pathlib import Path
from statistics import median

from harness import COMMAND, ROOT, WORKLOADS, Target, Tracer, trace, trace_command

HERE = Path(__file__).parent
RESULTS = ROOT / "build/gpu"
MODELS = [(model, way) for model in ("diffusion", "decode") for way in ("eager", "graphs")]
STAGES = ["--native", "stage_*"]
PIPELINE = ["--preset", "diffusers"]
STEPS = 20
# What CUDA events and the probes may disagree by, since each lies just outside the other.
SLACK_SHARE, SLACK_NS_A_CALL = 0.01, 100_000


def has_gpu():
    return shutil.which("nvidia-smi") and "GPU" in subprocess.getoutput("nvidia-smi -L")[:3]


def build_example(directory):
    example = Path(directory) / "stages"
    subprocess.run(["nvcc", "-O2", HERE / "stages.cu", "-o", example], check=True)
    return example


def start_pipeline():
    return Target(sys.executable, HERE / "torch_pipeline.py")


def start_model(model, way):
    return Target(sys.executable, HERE / "models.py", model, way)


class Comparisons(unittest.TestCase):
    def assert_row_holds(self, row, truth):
        """The truth is within the bounds, and within the estimate's error."""
        settled, slack = row["settled"], SLACK_SHARE * truth + SLACK_NS_A_CALL * row["calls"]
        print(f"\n  {row['name']}: {truth:.0f} ns by events; {settled}", end="")
        self.assertLessEqual(settled["low_ns"], truth + slack)
        self.assertGreaterEqual(settled["high_ns"], truth - slack)
        self.assertAlmostEqual(settled["estimate_ns"], truth, delta=settled["error_ns"] + slack)

    def assert_within_bounds(self, report, truths):
        for name, truth in truths.items():
            self.assert_row_holds(report.row(name), truth)

    def assert_near(self, report, truths, *members, share=0.1):
        for name, truth in truths.items():
            for member in members:
                settled = report.row(name)["settled"]
                self.assertIsNotNone(settled[member], (name, settled))
                self.assertAlmostEqual(settled[member], truth, delta=share * truth, msg=name)


@unittest.skipUnless(shutil.which("nvcc"), "no GPU toolkit")
class Building(unittest.TestCase):
    def test_the_example_has_its_stages(self):
        with tempfile.TemporaryDirectory() as directory:
            symbols = subprocess.check_output(["nm", build_example(directory)], text=True)
        self.assertEqual(symbols.count(" T stage_"), 3)


@unittest.skipUnless(has_gpu(), "no GPU")
class CudaC(Comparisons):
    @classmethod
    def setUpClass(cls):
        cls.directory = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.example = build_example(cls.directory)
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


@unittest.skipUnless(has_gpu(), "no GPU")
class Models(Comparisons):
    def compare(self, name, report, truths):
        """A stage with 5% of the time must be within 10%."""
        (RESULTS / f"{name}.report.json").write_text(json.dumps(report))
        (RESULTS / f"{name}.events.json").write_text(json.dumps(truths))
        self.assertEqual(report["health"]["lost_events"], 0)
        self.assertTrue(report["kernels"])
        for stage, truth in truths.items():
            with self.subTest(name=name, stage=stage):
                rows = (r for r in report["modules"] if r["name"].rpartition(".")[2] == stage)
                row = min(rows, key=lambda row: abs(row["calls"] - truth["calls"]))
                self.assert_row_holds(row, truth["ns"])
                if truth["ns"] >= 0.05 * report["summary"]["settled_total_ns"]:
                    self.assertAlmostEqual(
                        row["settled"]["estimate_ns"] / truth["ns"], 1, delta=0.1
                    )

    def test_attached(self):
        for model, way in MODELS:
            with self.subTest(model=model, way=way), start_model(model, way) as target:
                truths, report = trace(target, [], "time_stages")
                self.compare(f"{model}-{way}", report, truths)

    def test_from_the_start(self):
        """This sees cuDNN begin, and each kernel being loaded."""
        with tempfile.TemporaryDirectory() as directory:
            times = Path(directory, "times.json")
            command = [sys.executable, HERE / "models.py", "diffusion", "eager", times]
            report = trace_command(Path(directory), [], *command)
            self.compare("diffusion-command", report, json.loads(times.read_text()))


def with_and_without(target, *request):
    """The medians of interleaved runs."""
    times = {False: [], True: []}
    for traced in [False, True] * 2:
        with Tracer(target.pid) if traced else contextlib.nullcontext():
            times[traced] += [target.run(*request) for _ in range(3)]
    return median(times[True]), median(times[False])


def show_cost_of_a_launch():
    with tempfile.TemporaryDirectory() as directory, Target(build_example(directory)) as target:
        traced, plain = with_and_without(target, "launches", 200)
    print(f"a launch: {plain:.0f} ns, and {traced - plain:.0f} ns more when traced", flush=True)


def show_cost_of_a_request(model, way):
    with start_model(model, way) as target:
        traced, plain = with_and_without(target, "time_request")
    print(
        f"{model}, {way}: {plain / 1e6:.1f} ms, {traced / plain:.3f} times that traced", flush=True
    )


def save_trace(model, way):
    """In a process of its own: that profiler stays loaded, and would slow the tests."""
    path = RESULTS / f"{model}-{way}.trace.json.gz"
    with start_model(model, way) as target:
        target.run("save_trace", path)
    print(f"saved {path}", flush=True)


def succeeds(step, *arguments):
    """Time on a GPU is scarce, so one step's failure does not stop the others."""
    try:
        step(*arguments)
    except Exception:
        traceback.print_exc()
        return False
    return True


def tests_pass():
    return unittest.main(verbosity=2, exit=False).result.wasSuccessful()


def main():
    os.environ |= {"PYTHONPATH": str(WORKLOADS), "HF_HUB_OFFLINE": "1"}
    if not has_gpu():
        return tests_pass()
    RESULTS.mkdir(parents=True, exist_ok=True)
    may_trace = subprocess.run([COMMAND, "doctor"]).returncode == 0
    outcomes = [succeeds(save_trace, *model) for model in MODELS]
    if not may_trace:
        print("Tracing is not possible here, so nothing was compared. See doctor, above.")
        return False
    outcomes += [tests_pass(), succeeds(show_cost_of_a_launch)]
    outcomes += [succeeds(show_cost_of_a_request, *model) for model in MODELS]
    return all(outcomes)


if __name__ == "__main__":
    sys.exit(not main())

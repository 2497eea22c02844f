"""CUDA waits: on the real cudart, which needs no GPU to be called, and on a stand-in that waits."""

import os
import sysconfig
from pathlib import Path

import pytest

from harness import Target, compile_workload, repeated, trace, trace_command

SYNCS = [
    "cudaDeviceSynchronize",
    "cudaStreamSynchronize",
    "cudaStreamSynchronize_ptsz",
    "cudaEventSynchronize",
]


def cudart_directory():
    """The Toolkit's, or else that of NVIDIA's wheel."""
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "lib64"
    wheel = Path(sysconfig.get_path("purelib")) / "nvidia/cu13/lib"
    return toolkit if (toolkit / "libcudart_static.a").exists() else wheel


@pytest.fixture(scope="module", params=["libcudart.so.*", "libcudart_static.a"])
def program(request, tmp_path_factory):
    library = min(cudart_directory().glob(request.param))
    flags = ["-O2", library, f"-Wl,-rpath,{library.parent}", "-pthread", "-ldl", "-lrt", "-lstdc++"]
    return compile_workload("cc", "cuda_calls.c", tmp_path_factory.mktemp("cuda") / "calls", *flags)


def test_each_entry_point_has_a_row_from_the_pid_alone(program):
    with Target(program) as target:
        failures = target.run(25)
        traced_failures, report = trace(target, [], 25)
    assert traced_failures == failures
    report.assert_exact()
    assert report.calls() == {**dict.fromkeys(SYNCS, 25), "cudaMemcpy": 50}
    assert report["methods"] == []


def test_waits_are_charged_to_every_enclosing_span(program, tmp_path):
    report = trace_command(
        tmp_path, repeated("--native", "main", "synchronise", "copy"), program, 9
    )
    report.assert_exact()
    syncs_ns = sum(report.row(name)["total_ns"] for name in SYNCS)
    copies_ns = report.row("cudaMemcpy")["total_ns"]
    assert report.row("synchronise")["cuda_wait_ns"] == syncs_ns > 0
    assert report.row("copy")["cuda_wait_ns"] == copies_ns > 0
    assert report.row("main")["cuda_wait_ns"] == syncs_ns + copies_ns
    assert report.row("copy")["self_ns"] == report.row("copy")["total_ns"] - copies_ns


@pytest.mark.parametrize(
    ("file_name", "row"),
    [("libcuda.so.1", "cuStreamSynchronize"), ("libcudart.so", "cudaStreamSynchronize")],
    ids=["the-driver-when-it-is-mapped", "else-the-outermost-call"],
)
def test_a_python_stage_waits_on_the_stand_in(any_target, engine, tmp_path, file_name, row):
    library = compile_workload("cc", "cuda_stand_in.c", tmp_path / file_name, "-shared", "-fPIC")
    any_target.run("load", library)
    stages = repeated("--py", "__main__:waits_for_gpu", "__main__:nothing")
    _, report = trace(any_target, stages, "call_gpu_stage", "cudaStreamSynchronize", 10)
    assert report.calls() == {row: 10, "waits_for_gpu": 10, "nothing": 10}
    stage = report.row("waits_for_gpu")
    assert 50_000_000 <= stage["cuda_wait_ns"] == report.row(row)["total_ns"] < stage["total_ns"]
    assert report.row("nothing")["cuda_wait_ns"] == 0


def test_an_entry_point_that_is_also_named_has_both_rows(program, tmp_path):
    report = trace_command(tmp_path, ["--native", "cudaMemcpy=copying"], program, 4)
    report.assert_exact()
    assert report.calls()["copying"] == report.calls()["cudaMemcpy"] == 8

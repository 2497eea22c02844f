"""A test that fails when a stage waits for the GPU more often than it may. Run pytest as root.

The pipeline calls CUDA's runtime itself, to be brief. PyTorch's .item() and .cpu() count alike.
"""

import ctypes
import os

import pytest

import execprof

cudart = ctypes.CDLL(os.environ.get("CUDART", "libcudart.so"))
STEPS = 4


class Pipeline:
    def __init__(self, logs_each_step: bool) -> None:
        self.logs_each_step = logs_each_step

    def denoise(self) -> None:
        for _ in range(STEPS):
            if self.logs_each_step:
                cudart.cudaStreamSynchronize(None)  # as reading a loss would
        cudart.cudaDeviceSynchronize()


def assert_syncs(stats: execprof.Stats, stage: str, allowed_a_call: int) -> None:
    row = stats.method(stage)
    sites = [site for site in stats.sync_sites if site.stage == stage]
    places = ", ".join(f"{site.calls} at {site.file}:{site.line}" for site in sites)
    assert row.calls and row.coverage == "exact"
    assert sum(site.calls for site in sites) <= allowed_a_call * row.calls, places


@pytest.mark.parametrize(
    "logs_each_step",
    [False, pytest.param(True, marks=pytest.mark.xfail(strict=True, raises=AssertionError))],
)
def test_denoising_syncs_once(logs_each_step: bool) -> None:
    if cudart.cudaDeviceSynchronize():
        pytest.skip("no GPU")
    with execprof.Scope(py=f"{__name__}:Pipeline.denoise=denoise") as scope:
        Pipeline(logs_each_step).denoise()
    assert_syncs(scope.stats(), "denoise", allowed_a_call=1)

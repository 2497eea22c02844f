"""The pipelines of the benchmarks, timed by their own clock, with or without a profiler inside."""

import collections
import contextlib
import functools
import sys
import threading
import time

import diffusers
import torch

import pipelines
from pipelines import tiny_sd
from timing import serve_timed

FULL_FLUX = (19, 38)
COMPUTE_NS = 150_000_000
STAGES = {
    "component/unet": ("unet", "forward"),
    "component/transformer": ("transformer", "forward"),
    "component/vae.decode": ("vae", "decode"),
    "component/text_encoder": ("text_encoder", "forward"),
    "scheduler.step": ("scheduler", "step"),
    "encode_prompt": (None, "encode_prompt"),
}


def build_compiled():
    pipeline = tiny_sd.build()
    pipeline.unet = torch.compile(pipeline.unet)
    return pipeline


def build_compiled_flux():
    pipeline = pipelines.build_flux(FULL_FLUX)
    pipeline.transformer.compile_repeated_blocks()
    return pipeline


def build_compute_bound():
    """The example, with a fixed amount of arithmetic added to each step."""
    pipeline, matrix = tiny_sd.build(), torch.rand(512, 512)

    def multiply(times):
        start = time.monotonic_ns()
        for _ in range(times):
            torch.mm(matrix, matrix)
        return time.monotonic_ns() - start

    times = COMPUTE_NS * 10 // min(multiply(10) for _ in range(5))
    pipeline.unet.register_forward_pre_hook(lambda *_: multiply(times) and None)
    return pipeline


KINDS = {
    "example": (tiny_sd.build, tiny_sd.REQUEST),
    "compiled": (build_compiled, tiny_sd.REQUEST),
    "fresh-threads": (tiny_sd.build, tiny_sd.REQUEST),
    "flux": (functools.partial(pipelines.build_flux, FULL_FLUX), pipelines.FLUX_REQUEST),
    "compiled-flux": (build_compiled_flux, pipelines.FLUX_REQUEST),
    "sdxl": (pipelines.build_sdxl, pipelines.SDXL_REQUEST | {"strength": 1.0}),
    "compute-bound": (build_compute_bound, tiny_sd.REQUEST),
}
stage_times = collections.defaultdict(list)


@contextlib.contextmanager
def wrappers():
    """What people do today: edit the service to read the clock around each stage."""

    def timed(name, function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            start = time.monotonic_ns()
            result = function(*args, **kwargs)
            stage_times[name].append(time.monotonic_ns() - start)
            return result

        return wrapper

    with contextlib.ExitStack() as undo:
        for name, (part, method) in STAGES.items():
            if (owner := getattr(pipeline, part, None) if part else pipeline) is not None:
                vars(owner)[method] = timed(name, getattr(owner, method))
                undo.callback(vars(owner).pop, method)
        yield


def launch(timed):
    if kind == "fresh-threads":
        thread = threading.Thread(target=timed)
        thread.start()
        thread.join()
    else:
        timed()


def stage_averages():
    """Of the calls under wrappers since this was last asked."""
    averages = {name: sum(times) / len(times) for name, times in stage_times.items()}
    stage_times.clear()
    return averages


if __name__ == "__main__":
    diffusers.logging.set_verbosity_error()
    torch.set_num_threads(1)
    kind = sys.argv[1]
    build, arguments = KINDS[kind]
    pipeline = build()
    pipeline.set_progress_bar_config(disable=True)
    serve_timed(
        lambda: pipeline(**arguments, num_inference_steps=20),
        {"torch.profiler": torch.profiler.profile, "wrappers": wrappers},
        launch,
        stage_averages=stage_averages,
    )

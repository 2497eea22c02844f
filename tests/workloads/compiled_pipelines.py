"""A real diffusers pipeline, small enough to compile quickly, and the ways to compile it."""

import os
import signal
import time

import accelerate
import diffusers
import torch

from compiled import forget, records
from pipelines import tiny_sd
from serving import serve

STEPS = 3
pipeline = None


def build():
    global pipeline
    forget()
    blocks = {"block_out_channels": (32,), "layers_per_block": 1}
    unet = diffusers.UNet2DConditionModel(
        sample_size=8,
        down_block_types=("DownBlock2D",),
        up_block_types=("UpBlock2D",),
        cross_attention_dim=tiny_sd.WIDTH,
        **blocks,
    )
    parts = {"unet": unet.eval(), "vae": diffusers.AutoencoderKL(**blocks).eval()}
    parts = tiny_sd.components() | parts
    del parts["text_encoder"].encoder.layers[1:]
    pipeline = diffusers.StableDiffusionPipeline(**parts)
    pipeline.set_progress_bar_config(disable=True)


def wrap(backend):
    pipeline.unet = torch.compile(pipeline.unet, backend=backend)
    pipeline.text_encoder = torch.compile(pipeline.text_encoder, backend=backend)
    pipeline.vae.decode = torch.compile(pipeline.vae.decode, backend=backend)


def in_place(backend):
    for module in (pipeline.unet, pipeline.text_encoder, pipeline.vae.decoder):
        module.compile(backend=backend)


def blocks(backend):
    pipeline.unet.compile_repeated_blocks(backend=backend)
    pipeline.text_encoder.encoder.layers[0].compile(backend=backend)


def offload(_):
    for module in (pipeline.unet, pipeline.text_encoder, pipeline.vae):
        accelerate.cpu_offload_with_hook(module, "cpu")


def offload_and_compile(backend):
    offload(backend)
    in_place(backend)


class Waking(accelerate.hooks.ModelHook):
    """Continues a stopped process in the second request, between the hook and its function."""

    def __init__(self, pid):
        self.pid, self.calls = pid, 0

    def pre_forward(self, module, *args, **kwargs):
        self.calls += 1
        if self.calls == 3:
            os.kill(self.pid, signal.SIGCONT)
            time.sleep(1)
        return args, kwargs


def hook_to_wake(pid):
    accelerate.hooks.add_hook_to_module(pipeline.text_encoder, Waking(pid))


def generate(times, size=8):
    """Returns the calls that it has made, by the pipeline's own code."""
    for _ in range(times):
        pipeline(prompt="a", height=size, width=size, num_inference_steps=STEPS)
    return {
        "E2E execute": times,
        "component/text_encoder": 2 * times,
        "component/unet": STEPS * times,
        "component/vae.decode": times,
        "scheduler.step": STEPS * times,
    }


if __name__ == "__main__":
    diffusers.logging.set_verbosity_error()
    serve(globals() | {"records": records})

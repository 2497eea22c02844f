"""A PyTorch pipeline on a real GPU. It is shaped like diffusers', and needs only torch."""

import collections
import time

import torch
from pipeline_shapes import DiffusionPipeline

from serving import serve

STEPS = 20


def layers(count, width):
    pairs = ((torch.nn.Linear(width, width), torch.nn.GELU()) for _ in range(count))
    return torch.nn.Sequential(*(layer for pair in pairs for layer in pair)).cuda()


class Scheduler:
    def step(self, latents):
        latents[0, 0].item()  # the stray item


class Images(DiffusionPipeline):
    def __init__(self):
        super().__init__(unet=layers(40, 2048), decoder=layers(20, 2048), scheduler=Scheduler())
        self.latents = torch.randn(4096, 2048).cuda()

    @torch.no_grad()
    def __call__(self, style):
        """Returns each stage's time, by CUDA events or, behind a fence, by the host's clock."""
        calls = []
        for name in ["unet"] * STEPS + ["decoder"]:
            before, after = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            start_ns = time.monotonic_ns()
            before.record()
            latents = getattr(self, name)(self.latents)
            after.record()
            if style == "item":
                self.scheduler.step(latents)
            elif style != "nothing":
                torch.cuda.synchronize()
            calls.append((name, before, after, time.monotonic_ns() - start_ns))
        latents[0].cpu()
        times = collections.Counter()
        for name, before, after, host_ns in calls:
            by_events_ns = 1e6 * before.elapsed_time(after)
            times[f"component/{name}"] += host_ns if style == "fence" else by_events_ns
        return times


def generate(style):
    torch.cuda.synchronize()
    return pipeline(style)


def count_with_profiler(style):
    torch.cuda.synchronize()
    with torch.profiler.profile(activities=torch.profiler.supported_activities()) as profile:
        pipeline(style)
    events = profile.events()
    on_gpu = [event.name for event in events if event.device_type.name == "CUDA"]
    return {
        "launches": sum(not name.startswith(("Memcpy", "Memset")) for name in on_gpu),
        "syncs": sum(event.name == "cudaStreamSynchronize" for event in events),
    }


def time_request(style):
    start_ns = time.monotonic_ns()
    generate(style)
    return time.monotonic_ns() - start_ns


pipeline = Images()
generate("item")
serve(globals())

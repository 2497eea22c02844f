"""A pipeline whose stages take as long as they are told to, and that keeps its own clocks."""

import threading
import time

from pipeline_shapes import DiffusionPipeline, no_grad

from serving import Clocks, pause, serve

clocks = Clocks()
durations = []  # of the requests, as read just inside and just outside them


def work(name, milliseconds):
    with clocks.reading(name, "inside"):
        if milliseconds < 0:
            pause()
        else:
            time.sleep(milliseconds / 1000)


class Module:
    def __init__(self, name):
        self.name = name

    def _wrapped_call_impl(self, milliseconds):
        return self.forward(milliseconds)

    __call__ = _wrapped_call_impl

    def forward(self, milliseconds):  # the components' line
        work(f"component/{self.name}", milliseconds)


class Scheduler:
    def step(self):
        work("scheduler.step", 0)


class Painter(DiffusionPipeline):
    def encode_prompt(self, milliseconds):
        with clocks.reading("component/text_encoder", "outside"):
            self.text_encoder(milliseconds)

    @no_grad  # the pipeline's line
    def __call__(self, unet_ms, encoder_ms):
        start = time.monotonic_ns()
        self.encode_prompt(encoder_ms)
        for _ in range(STEPS):
            before = time.monotonic_ns()  # a helper would get a row in some runs, as a callee
            self.unet(unet_ms)
            clocks["component/unet"]["outside"] += time.monotonic_ns() - before
            self.scheduler.step()
        return time.monotonic_ns() - start


def generate(times=1, unet_ms=2, encoder_ms=1):
    """Returns the clocks of these requests alone."""
    clocks.clear()
    durations.clear()
    for _ in range(times):
        start = time.monotonic_ns()
        durations.append((pipeline(unet_ms, encoder_ms), time.monotonic_ns() - start))
    return {**clocks, "requests": durations}


def hang():
    """The text encoder waits for a line."""
    return generate(1, 2, -1)


def generate_in_thread(times):
    """It has a name, and stays."""

    def run():
        with open(f"/proc/self/task/{threading.get_native_id()}/comm", "w") as name:
            name.write("worker")
        generate(times)
        done.set()
        threading.Event().wait()

    done, thread = threading.Event(), threading.Thread(target=run, daemon=True)
    thread.start()
    done.wait()
    return thread.native_id


STEPS = 3
pipeline = Painter(text_encoder=Module("text_encoder"), unet=Module("unet"), scheduler=Scheduler())
if __name__ == "__main__":
    serve(globals())

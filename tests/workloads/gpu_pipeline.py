"""A pipeline shaped like diffusers' on the CUDA stand-in. It runs stand_in/pipeline.c's scripts.

The library of actions is the first argument, and is loaded at the first request.
"""

import ctypes
import functools
import os
import sys
import threading

from pipeline_shapes import DiffusionPipeline

from serving import pause, say

INSIDE, OUTSIDE = range(2)


@functools.cache
def actions():
    if os.environ.get("SETS_BLOCKING") == "in time":
        os.environ["CUDA_LAUNCH_BLOCKING"] = "1"
    library = ctypes.CDLL(sys.argv[1])
    if os.environ.get("SETS_BLOCKING") == "too late":
        os.environ["CUDA_LAUNCH_BLOCKING"] = "1"
    return library


def stage(number, script):
    actions().keep_books(number, INSIDE, -1)
    for action in iter(script.__next__, "end"):
        actions().act(action.encode())  # the stages' line
    actions().keep_books(number, INSIDE, 1)


class Module:
    def _wrapped_call_impl(self, *args):
        stage(*args)

    __call__ = _wrapped_call_impl


class Autoencoder(Module):
    def decode(self, *args):
        stage(*args)


class Scheduler:
    def step(self, *args):
        stage(*args)


class ImageProcessor:
    def postprocess(self, *args):
        stage(*args)


class Images(DiffusionPipeline):
    def __init__(self):
        super().__init__(
            text_encoder=Module(),
            unet=Module(),
            scheduler=Scheduler(),
            vae=Autoencoder(),
            image_processor=ImageProcessor(),
        )

    def __call__(self, script, library):
        stages = [self.text_encoder, self.unet, self.scheduler.step, self.vae.decode]
        stages.append(self.image_processor.postprocess)
        for action in script:
            if action == "pause":
                return pause()
            if not action.startswith("stage "):
                library.act(action.encode())  # the pipeline's line
                continue
            number = int(action.split()[1])
            library.keep_books(number, OUTSIDE, -1)
            stages[number](number, script)
            library.keep_books(number, OUTSIDE, 1)


def answer(request):
    own, *others = ((iter(script.split(";")), actions()) for script in request.split("|"))
    threads = [threading.Thread(target=pipeline, args=arguments) for arguments in others]
    for thread in threads:
        thread.start()
    pipeline(*own)
    for thread in threads:
        thread.join()
    actions().print_books()


pipeline = Images()
if sys.argv[2:]:
    answer(sys.argv[2])
else:
    say("ready")
for line in sys.stdin:
    answer(line.strip())

"""Classes that are built like MAX's pipelines, with no framework, and their own counts."""

import ctypes
import functools
import os
import time

from serving import Counts, serve

made = Counts()


def traced(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


def work(row):
    made[row] += 1
    time.sleep(0.003)


class Compiled:
    def __init__(self, row):
        self.row = row

    def __call__(self):
        work(self.row)


class Network(Compiled):
    @traced
    def __call__(self):
        work(self.row)

    def decode(self):
        work(f"{self.row}.decode")


class Base:
    def __init__(self):
        for name in ("text_encoder", "transformer", "vae"):
            setattr(self, name, Network(f"component/{name}"))
        self.tokenizer = time.time
        self.scheduler_step = Compiled("scheduler_step")
        self.blend = Compiled("blend")

    def scheduler_step(self):
        raise AssertionError("it has been replaced")

    @traced
    def prepare_prompt_embeddings(self):
        work("prepare_embeddings")
        self.text_encoder()

    @traced
    def execute(self):
        made["E2E execute"] += 1
        self.prepare_prompt_embeddings()
        for _ in range(3):
            self.transformer()
            self.blend()
            self.scheduler_step()
        self.vae.decode()


class DiffusionPipeline(Base):
    """As diffusers' base class is called too."""

    components = dict.fromkeys(["text_encoder", "transformer", "vae", "tokenizer"], Network)


class Listed(Base):
    components = ("text_encoder", "transformer", "vae")


class OnTheInstance(Base):
    def __init__(self):
        super().__init__()
        self.components = {"text_encoder": self.text_encoder, "vae": self.vae}
        self.components["transformer"] = self.transformer


class HeldInTheDict:
    def __init__(self):
        self.components = {"denoiser": Compiled("component/denoiser")}

    def execute(self):
        made["E2E execute"] += 1
        for _ in range(12):  # as long as the others take, which leaves time for the hand-over
            self.components["denoiser"]()


class Wrapper:
    def __init__(self, pipeline):
        self._pipeline_model = pipeline

    def execute(self):
        self._pipeline_model.execute()


def build(kind):
    global server
    server = Wrapper(globals()[kind]())


def generate(times):
    made.clear()
    for _ in range(times):
        server.execute()
    return made


def become_worker(library, kind):
    """The parent stays as a front end. The child maps a framework's library, and has the model."""
    from little_torch import nn

    activation = nn.Module()  # importing transformers makes some
    become_child()
    del activation
    ctypes.CDLL(library)
    build(kind)
    return os.getpid()


def become_child():
    if os.fork():
        os._exit(os.wait()[1])
    return os.getpid()


if __name__ == "__main__":
    serve(globals())

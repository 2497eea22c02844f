"""Pipelines that are called, wrapped, hooked and changed at random, and count their own calls."""

import collections
import concurrent.futures
import functools
import random
import sys
import threading
import time

from little_torch import nn

from serving import serve

local = threading.local()
books = []
undo = []
pool = concurrent.futures.ThreadPoolExecutor(3)


def enter(row):
    books.append((getattr(local, "pipeline", ""), row))


def nothing():
    pass


class Layer(nn.Module):
    def forward(self, calls=0):
        enter(self.path)
        for _ in range(calls):
            nothing()


class Network(nn.Module):
    def __init__(self, name):
        super().__init__()
        self.first, self.second = Layer(), Layer()
        for path, module in self.named_modules(prefix=name):
            vars(module)["path"] = path

    def forward(self, calls=0):
        enter(f"component/{self.path}")
        enter(self.path)
        self.first(calls)
        self.second()


def nameless(method):
    """As in diffusers 0.35."""

    def wrapper(self, *args):
        return method(self, *args)

    return wrapper


class Autoencoder(Network):
    @nameless
    def encode(self):
        enter("component/vae.encode")
        self.first()

    @nameless
    def decode(self):
        enter("component/vae.decode")
        self.second()


class Scheduler:
    def set_timesteps(self):
        enter("scheduler.set_timesteps")

    def step(self):
        enter("scheduler.step")


def retrieve_timesteps(scheduler):
    enter("retrieve_timesteps")
    scheduler.set_timesteps()


class DiffusionPipeline:
    def __init__(self, **parts):
        self._internal_dict = dict.fromkeys(parts)
        for name, part in parts.items():
            setattr(self, name, part)

    def __setattr__(self, name, value):
        super().__setattr__(name, value)

    def encode_prompt(self):
        enter("encode_prompt")
        for number in range(ENCODERS):
            getattr(self, f"encoder_{number}")()

    def prepare_latents(self):
        enter("prepare_latents")
        self.vae.encode()


class Painter(DiffusionPipeline):
    def __call__(self, steps, calls=0, callback=nothing):
        local.pipeline = type(self).__name__
        enter("E2E execute")
        self.encode_prompt()
        retrieve_timesteps(self.scheduler)
        self.prepare_latents()
        for _ in range(steps):
            self.unet(calls)
            self.scheduler.step()
            callback()
        self.vae.decode()
        local.pipeline = ""


class Refiner(Painter):
    def __call__(self, *arguments):
        return super().__call__(*arguments)


ENCODERS = 5
PARTS = {
    **{f"encoder_{number}": Network(f"encoder_{number}") for number in range(ENCODERS)},
    "unet": Network("unet"),
    "vae": Autoencoder("vae"),
    "scheduler": Scheduler(),
}
pipelines = [Painter(**PARTS)]
kept = []  # what dies before the profiler has read it is marked, and has its own test


def wrap(luck, pipeline):
    owner, name = luck.choice(
        [
            (pipeline.vae, "decode"),
            (pipeline.vae, "encode"),
            (pipeline.scheduler, "step"),
            (pipeline, "encode_prompt"),
            (pipeline.unet, "forward"),
        ]
    )
    owner = luck.choice([owner, owner, type(owner)])
    inner, own = getattr(owner, name), vars(owner).get(name)

    def wrapper(*args):
        return inner(*args)

    class Proxy:
        def __call__(self, *args):
            return inner(*args)

    outer = [wrapper, functools.wraps(inner)(lambda *args: inner(*args))]
    if not isinstance(owner, type):
        outer += [functools.partial(inner), Proxy()]
    setattr(owner, name, luck.choice(outer))
    undo.append((owner, name, own))


def unwrap(luck, pipeline):
    if undo:
        owner, name, own = undo.pop()
        setattr(owner, name, own) if own else delattr(owner, name)


def hook(luck, pipeline):
    luck.choice([pipeline.unet, pipeline.encoder_1.first]).register_forward_pre_hook(
        lambda *_: None
    )


def swap(luck, pipeline):
    name = luck.choice(["unet", "encoder_2"])
    kept.append(getattr(pipeline, name))
    time.sleep(0.1)
    setattr(pipeline, name, Network(name))


def build(luck, pipeline):
    if len(pipelines) < 3:
        pipelines.append(luck.choice([Painter, Refiner])(**PARTS))
        time.sleep(0.1)


def request(luck, pipeline):
    pipeline(luck.randrange(4))


def busy_request(luck, pipeline):
    pipeline(3, 10_000)


def with_previews(luck, pipeline):
    pipeline(3, 0, luck.choice([lambda: pipeline.vae.decode(), pipeline.encoder_0]))


def wrap_meanwhile(luck, pipeline):
    pipeline(2, 0, functools.partial(luck.choice([wrap, unwrap]), luck, pipeline))


def by_hand(luck, pipeline):
    luck.choice([pipeline.vae.decode, pipeline.unet, pipeline.unet.first, pipeline.encoder_4])()


def in_a_thread(luck, pipeline):
    thread = threading.Thread(target=luck.choice([request, by_hand]), args=[luck, pipeline])
    thread.start()
    thread.join()


def in_the_pool(luck, pipeline):
    list(pool.map(pipeline, [2] * 4, [1000] * 4))


def rest(luck, pipeline):
    time.sleep(0.02)


def run(seed, length):
    """Returns the calls, by pipeline and row."""
    luck = random.Random(seed)
    changes = luck.sample([wrap, wrap, unwrap, hook, swap, build, wrap_meanwhile], 4)
    uses = [request, busy_request, with_previews, by_hand, in_a_thread, in_the_pool, rest]
    for _ in range(length):
        luck.choice(changes + uses)(luck, luck.choice(pipelines))
    calls = collections.defaultdict(collections.Counter)
    for pipeline, row in books:
        calls[pipeline][row] += 1
    return calls


if __name__ == "__main__":
    sys.modules["diffusers"] = sys
    serve(globals())

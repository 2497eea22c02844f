"""Pipelines shaped like diffusers' that need no packages. Each stage counts and times itself."""

import collections
import concurrent.futures
import cProfile
import ctypes
import functools
import os
import random
import struct
import sys
import threading
import time

from pipeline_shapes import DiffusionPipeline, no_grad

from serving import pause, say, serve

local = threading.local()
books = []
kept = []


class Stage:
    """Enters a call in the books, by pipeline and row."""

    def __init__(self, name, seconds=0.0):
        self.key, self.seconds = (getattr(local, "pipeline", None), name), seconds

    def __enter__(self):
        self.start = time.monotonic_ns()
        time.sleep(self.seconds)
        if self.key[1] == getattr(local, "failing", None):
            self.__exit__()
            raise ValueError

    def __exit__(self, *exception):
        books.append((*self.key, time.monotonic_ns() - self.start))


def truth():
    """For each pipeline and row: its calls, and their time as read just inside them."""
    rows = collections.defaultdict(lambda: collections.defaultdict(collections.Counter))
    for pipeline, name, ns in books:
        rows[pipeline or ""][name].update(calls=1, inside=ns)
    return rows


def forget():
    books.clear()


def nothing():
    pass


def call_nothing(times):
    for _ in range(times):
        nothing()


class Module:
    def __init__(self, name):
        self.row = f"component/{name}"

    def _wrapped_call_impl(self, *args):
        return self.forward(*args)

    __call__ = _wrapped_call_impl


class Denoiser(Module):
    def forward(self, work, seconds=0.001):
        with Stage(self.row, seconds):
            work()


class TextEncoder(Module):
    def forward(self):
        # No handler of its own is around this, so an exception goes straight out.
        (stage := Stage(self.row, 0.001)).__enter__()
        stage.__exit__()


class OtherEncoder(Module):
    def forward(self):
        with Stage(self.row, 0.001):
            pass


class Autoencoder(Module):
    def encode(self):
        with Stage(f"{self.row}.encode", 0.001):
            pass

    def decode(self, seconds=0.001):
        with Stage(f"{self.row}.decode", seconds):
            pass


class Scheduler:
    def set_timesteps(self):
        with Stage("scheduler.set_timesteps"):
            pass

    @no_grad
    def step(self, seconds=0.0):
        with Stage("scheduler.step", seconds):
            pass


def retrieve_timesteps(scheduler):
    with Stage("retrieve_timesteps"):
        scheduler.set_timesteps()


class Base(DiffusionPipeline):
    def __init__(self, **more):
        super().__init__(
            unet=Denoiser("unet"),
            text_encoder=TextEncoder("text_encoder"),
            vae=Autoencoder("vae"),
            scheduler=Scheduler(),
            **more,
        )

    def encode_prompt(self):
        with Stage("encode_prompt"):
            self.text_encoder()

    def load_adapter(self):
        with Stage("Base.load_adapter", 0.003):
            pass

    @property
    def interrupt(self):
        return False


def guarded(function):
    """As torch.no_grad, which has a handler around the call."""

    @functools.wraps(function)
    def decorate_context(*args, **kwargs):
        local.pipeline = type(args[0]).__name__
        try:
            with Stage("E2E execute"):
                return function(*args, **kwargs)
        finally:
            local.pipeline = None

    return decorate_context


class Text(Base):
    @guarded
    def __call__(self, steps=3, work=nothing, callback=None, spins=0, lead=0.05):
        time.sleep(lead)
        self.encode_prompt()
        self.load_adapter()
        retrieve_timesteps(self.scheduler)
        for _ in range(steps):
            if not self.interrupt:
                self.unet(work)
                self.scheduler.step()
            if callback:
                callback(self)
        for _ in range(spins):
            nothing()
        self.vae.decode()


class Image(Base):
    def __init__(self):
        super().__init__(text_encoder_2=OtherEncoder("text_encoder_2"))

    def encode_prompt(self):
        with Stage("encode_prompt"):
            for encoder in (self.text_encoder, self.text_encoder_2):
                encoder()

    def prepare_latents(self):
        with Stage("prepare_latents"):
            self.vae.encode()

    @guarded
    def __call__(self):
        time.sleep(0.05)
        self.encode_prompt()
        retrieve_timesteps(self.scheduler)
        self.prepare_latents()
        self.unet(nothing)
        self.vae.decode()


class Refiner(Base):
    """Its frame is larger than Text's, so its callees land elsewhere."""

    @guarded
    def __call__(self, a=0, b=0, c=0, d=0, e=0, f=0, g=0, h=0):
        time.sleep(0.05)
        self.encode_prompt()
        self.unet(nothing)


class Inherits(Text):
    def __call__(self):
        return super().__call__()


class Unguarded(Base):
    """Its requests are brief, and begin in code that no other class shares."""

    def __call__(self):
        local.pipeline = type(self).__name__
        with Stage("E2E execute", 0.002):
            self.encode_prompt()
        local.pipeline = None


class Blocks(Image):
    """It calls no method itself, and there are more of them than registers."""

    def run_blocks(self):
        self.encode_prompt()
        retrieve_timesteps(self.scheduler)
        self.prepare_latents()
        self.scheduler.step(0.04)

    @guarded
    def __call__(self):
        self.run_blocks()


def build_many():
    """More autoencoders than registers, each with code of its own."""
    for name in "ABCD":
        decode = Autoencoder.decode
        own = type(decode)(decode.__code__.replace(), globals(), argdefs=decode.__defaults__)
        others[name] = Text()
        others[name].vae = type(name, (Autoencoder,), {"decode": own})("vae")


text = Text()
others = {}


def build(name):
    others[name] = globals()[name]()


def requests(count, name=None):
    for _ in range(count):
        others.get(name, text)()


def alternate(count, name):
    for _ in range(count):
        text()
        others[name]()


def busy_request(steps):
    """Long, and bound by Python calls."""
    text(steps, functools.partial(call_nothing, 5000))


def endless_request():
    def denoise(pipeline):
        say("under way")
        while True:
            pipeline.unet(nothing, 0)

    text(callback=denoise)


def in_pool(threads, count, steps=3):
    if not hasattr(local, "pool"):
        local.pool = concurrent.futures.ThreadPoolExecutor(threads)
    work = functools.partial(call_nothing, 1000 if steps > 3 else 0)
    list(local.pool.map(lambda _: text(steps, work), range(count)))


def in_fresh_threads(count, lead_ms, name=None):
    for _ in range(count):
        thread = threading.Thread(
            target=others.get(name) or functools.partial(text, lead=lead_ms / 1000)
        )
        thread.start()
        thread.join()


def fail_in(name, keep=0):
    local.failing = name
    try:
        text()
    except ValueError as error:
        kept.extend([error] * keep)
    local.failing = None


def raise_often():
    """As hasattr() on torch's modules does."""

    def work():
        for _ in range(5000):
            try:  # noqa: SIM105
                int("x")
            except ValueError:
                pass

    text(20, work)


def with_wrong_arguments():
    def call_wrongly(pipeline):
        try:  # noqa: SIM105
            pipeline.text_encoder.forward(1, 2, 3)
        except TypeError:
            pass

    text(callback=call_wrongly)


def with_introspection():
    """Each of these touches a watched word without being a call."""

    def work():
        frame = sys._getframe(1)
        while frame:
            assert frame.f_code and frame.f_locals is not None
            frame = frame.f_back
        return [f.__code__ for f in (Text.__call__, TextEncoder.forward, Scheduler.set_timesteps)]

    text(work=work)


def under_cprofile():
    with cProfile.Profile():
        text()


def with_previews():
    text(callback=lambda pipeline: pipeline.vae.decode(0))


def by_hand():
    text.vae.decode(0)
    text.unet(nothing)


def by_hand_in_a_thread():
    thread = threading.Thread(target=by_hand)
    thread.start()
    thread.join()


def wrap(owner, name):
    inner = getattr(owner, name)
    setattr(owner, name, lambda *args: inner(*args))


def with_decode_replaced():
    wrap(text.vae, "decode")
    text()
    by_hand()


def with_step_wrapped(when):
    if when == "between":
        wrap(text.scheduler, "step")
    text(callback=lambda _: vars(text.scheduler) or wrap(text.scheduler, "step"), lead=0.1)


def with_a_slow_wrapper():
    """The wrapper's first call lasts long enough to be found on the stack."""
    inner, seconds = text.scheduler.step, [0.5]
    wrapper = {"step": lambda: inner(seconds.pop() if seconds else 0)}
    text(callback=lambda _: vars(text.scheduler).update(wrapper), lead=0.1)


def with_a_step_in_a_callback():
    text(1, callback=lambda pipeline: pipeline.scheduler.step(0.3))


def paused_then_busy(steps):
    work = [functools.partial(call_nothing, 5000)] * (steps - 1) + [pause]
    text(steps, lambda: work.pop()())


def paused_in_stage():
    text(1, pause)


def spin_in_request(times):
    text(spins=times)


def spin_between_requests(times):
    """Calls land where the pipeline's did: these frames take the same room as its two."""

    def twin(function, body):
        code, model = body.__code__, function.__code__
        words = len({*model.co_varnames, *model.co_cellvars, *model.co_freevars})
        room = words + model.co_stacksize - len(code.co_varnames) - len(code.co_freevars)
        return type(body)(code.replace(co_stacksize=room), globals(), closure=body.__closure__)

    def inner(times):
        for _ in range(times):
            nothing()

    def outer(inner, times):
        inner(times)

    twin(Text.__call__, outer)(twin(Text.__call__.__wrapped__, inner), times)


def at_depth(depth):
    return at_depth(depth - 1) if depth else text(1, lead=0.005)


def paused_at_depth(depth):
    work = [nothing, pause]
    return paused_at_depth(depth - 1) if depth else text(2, lambda: work.pop()())


def at_every_depth(first, last):
    for depth in range(first, last):
        at_depth(depth)


def at_random(seed):
    """Requests of every kind, from threads of every kind, as fast as they come."""
    luck = random.Random(seed)
    for name in ("Image", "Refiner"):
        others.setdefault(name, globals()[name]())
    kinds = [
        lambda: text(luck.randrange(4), lead=luck.choice([0, 0.002])),
        lambda: fail_in(
            luck.choice(["component/unet", "component/text_encoder"]), luck.randrange(2)
        ),
        lambda: in_fresh_threads(1, luck.randrange(3)),
        lambda: at_depth(luck.randrange(20)),
        lambda: in_pool(2, 2),
        with_introspection,
        with_wrong_arguments,
    ]
    kinds += [others[name] for name in luck.sample(sorted(others), luck.randrange(3))]
    kinds = luck.sample(kinds, 3)
    for _ in range(20):
        luck.choice(kinds)()


def take_registers(count):
    """As a debugger would."""
    perf_event_open, breakpoint_type, write, exclude_kernel = 298, 5, 2, 1 << 5
    for index in range(count):
        fields = breakpoint_type, 72, 0, 0, 0, 0, exclude_kernel, 0, write, 4096 + 8 * index, 8
        attributes = struct.pack("IIQQQQQIIQQ", *fields)
        assert ctypes.CDLL(None).syscall(perf_event_open, attributes, 0, -1, -1, 0) >= 0


def linger_at_exit():
    """Frees a watched function while the interpreter is being taken down, and then waits."""

    class Last:
        def __del__(self, encoder=TextEncoder, sleep=time.sleep):
            del encoder.forward
            sleep(0.2)

    sys.last_words = Last()
    return truth()


def start_again():
    os.execv(sys.executable, [sys.executable, __file__])


if __name__ == "__main__":
    sys.modules["diffusers"] = sys
    serve(globals())

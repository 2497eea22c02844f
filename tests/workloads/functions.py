"""Python functions of every kind, and requests that call them a known number of times."""

import _thread
import asyncio
import collections
import contextlib
import cProfile
import ctypes
import functools
import gc
import os
import random
import sys
import threading
import time

from serving import Clocks, pause, serve

clocks = Clocks()


def nothing():
    pass


def decorate(function):
    @functools.wraps(function)
    def wrapper(*args):
        return function(*args)

    return wrapper


def disguise(function):
    return lambda *args: function(*args)


class Base:
    def inherited(self):
        pass


class Worker(Base):
    def step(self):
        return self

    @decorate
    def decorated(self):
        pass

    @decorate
    def also_decorated(self):
        pass

    @disguise
    def disguised(self):
        pass

    @staticmethod
    def static():
        pass

    @classmethod
    def of_class(cls):
        pass

    @property
    def attribute(self):
        return 1

    def __call__(self):
        def nested():
            return self

        return nested()

    def größe_模型(self):
        pass


def call_every_kind(times):
    worker = Worker()
    for _ in range(times):
        worker.step()
        worker.decorated()
        worker.disguised()
        worker.static()
        worker.of_class()
        worker.inherited()
        worker.größe_模型()
        assert worker.attribute
        worker()
        sorted([worker], key=Worker.step)  # from C
    worker.also_decorated()


def call_nothing(times):
    for _ in range(times):
        nothing()


def call_in_threads(threads, times):
    pool = [threading.Thread(target=call_nothing, args=(times,)) for _ in range(threads)]
    for thread in pool:
        thread.start()
    for thread in pool:
        thread.join()


def call_under_cprofile(times):
    cProfile.Profile().runcall(call_nothing, times)


def call_under_settrace(times):
    def follow(frame, event, argument):
        return follow

    sys.settrace(follow)
    call_nothing(times)
    sys.settrace(None)


def call_under_coverage(times):
    import coverage

    cores = ["pytrace"] + ["sysmon"] * (sys.version_info >= (3, 12))
    cores += ["ctrace"] * (coverage.core.CTRACER_FILE is not None)
    for core in cores:
        os.environ["COVERAGE_CORE"] = core
        with coverage.Coverage(data_file=None, include=__file__).collect():
            for _ in range(times):
                nothing()
                list(numbers())
    return len(cores)


def call_in_child(times):
    pid = os.fork()
    if not pid:
        call_nothing(times)
        os._exit(7)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def become_child():
    """Forks. The child takes over the requests, as a server's worker would."""
    if os.fork():
        os._exit(os.wait()[1])
    return os.getpid()


def start_again():
    os.execv(sys.executable, [sys.executable, __file__])


def returns():
    with clocks.reading("returns", "inside"):
        time.sleep(0.004)


def raises():
    with clocks.reading("raises", "inside"):
        time.sleep(0.003)
    raise ValueError


def fails_in_c():
    with clocks.reading("fails_in_c", "inside"):
        time.sleep(0.002)
    int("x")


def cleans_up():
    with clocks.reading("cleans_up", "inside"):
        try:
            int("x")
        finally:
            time.sleep(0.002)


def recovers():
    with clocks.reading("recovers", "inside"):
        try:
            int("x")
        except ValueError:
            time.sleep(0.002)


def raises_again():
    with clocks.reading("raises_again", "inside"):
        time.sleep(0.002)
    raise


def call_timed(times):
    for function in (returns, raises, fails_in_c, cleans_up, recovers, raises_again) * times:
        try:
            raise ValueError
        except ValueError:
            with clocks.reading(function.__name__, "outside"), contextlib.suppress(ValueError):
                function()
        time.sleep(0.002)  # a span that is closed at the next event would include this
    return clocks


def recurse(depth):
    if depth > 1:
        return recurse(depth - 1)
    with clocks.reading("recurse", "inside"):
        time.sleep(0.01)


def call_recursive(depth):
    sys.setrecursionlimit(depth + 100)
    with clocks.reading("recurse", "outside"):
        recurse(depth)
    return clocks


def waits():
    pause()
    call_nothing(5)


def calls_waits():
    waits()


def numbers():
    yield 1
    nothing()
    yield 2


def catches():
    try:
        yield 1
    except ValueError:
        yield 2


async def task():
    for _ in range(3):
        await asyncio.sleep(0.001)
        nothing()


async def tasks(count):
    await asyncio.gather(*(task() for _ in range(count)))


def call_resumables(times):
    for _ in range(times):
        assert list(numbers()) == [1, 2]
        generator = catches()
        assert [next(generator), generator.throw(ValueError()), *generator] == [1, 2]
    asyncio.run(tasks(times))


def delegates():
    yield from numbers()


def abandon_generators(times):
    clocks.keep = []
    for _ in range(times):
        next(numbers())
        next(delegates())
        clocks.keep.append(numbers())
        next(clocks.keep[-1])
        clocks.keep[-1].close()


async def quick():
    with clocks.reading("quick", "inside"):
        await asyncio.sleep(0.002)


async def slow():
    with clocks.reading("slow", "inside"):
        for _ in range(4):
            await asyncio.sleep(0.003)


def interleave_tasks(times):
    async def timed(function):
        with clocks.reading(function.__name__, "outside"):
            await function()

    async def together():
        await asyncio.gather(*(timed(function) for function in [slow, quick] * times))

    asyncio.run(together())
    return clocks


def switches(other, milliseconds):
    other.switch()
    time.sleep(milliseconds / 1000)


def call_in_greenlets(times):
    """Calls overlap without nesting. The first of each pair takes 5 ms, and the second over 25."""
    from greenlet import greenlet

    for _ in range(times):
        first = greenlet(lambda: switches(second, 5))  # noqa: B023
        second = greenlet(lambda: switches(first, 20))  # noqa: B023
        first.switch()
        second.switch()
        nothing()
    return 2 * times


def call_short_lived(times):
    """Wanted and unwanted code objects take turns at the same few addresses."""
    for name in ["made_unwanted", "made_wanted"] * times:
        namespace = {"__name__": "made"}
        exec(f"def {name}(): pass", namespace)
        namespace[name]()
        time.sleep(0.002)  # long enough to be muted
        namespace[name]()
        namespace.clear()
        gc.collect(0)


defined = collections.defaultdict(list)


def define(name):
    """As a notebook's later cell does. The function that had the name lives on."""
    defined[name] += filter(None, [globals().get(name)])
    exec(f"def {name}(): pass", globals())


def call_defined(name, times):
    for function in [*defined[name], globals()[name]] * times:
        function()


def call_named(code_points):
    name = "".join(chr(int(number, 16)) for number in code_points.split("-"))
    function = type(nothing)(nothing.__code__.replace(co_qualname=name), {"__name__": "made"})
    function()
    clocks.keep = function


def call_with_many_handlers():
    body = "".join("    try: int('x')\n    except ValueError: pass\n" for _ in range(200))
    namespace = clocks.keep = {"__name__": "made"}
    exec(f"def guarded():\n{body}    int('x')", namespace)
    with contextlib.suppress(ValueError):
        namespace["guarded"]()


def call_colorsys(times):
    import colorsys

    for _ in range(times):
        colorsys.rgb_to_hsv(0.1, 0.2, 0.3)


def import_framework_into_large_heap():
    """The profiler searches the heap when it sees the import, and must keep reading meanwhile."""
    clocks.keep = random.Random(0).sample([[] for _ in range(1_500_000)], 1_500_000)
    gc.collect()  # puts the collector's list in that order, which is slow to walk
    sys.modules["diffusers"] = sys
    end = time.monotonic() + 2
    while time.monotonic() < end:
        nothing()
    os.getppid()


def call_while_pages_move(times, symbol=None):
    """The kernel unmaps a page for a moment to move it, as khugepaged and NUMA balancing do."""
    huge, madv_cold, madv_collapse = 2 << 20, 20, 25
    madvise = ctypes.CDLL(None).madvise
    madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
    model, arguments = (call_with_zeros, (1, symbol)) if symbol else (nothing, ())
    padding = nothing.__code__.co_code * 1000
    codes = [model.__code__.replace(co_code=model.__code__.co_code + padding) for _ in range(2000)]
    code = codes[1000]  # in the middle of megabytes of heap
    region, done = id(code) & -huge, threading.Event()

    def move():
        while not done.is_set():
            madvise(region, huge, madv_collapse)
            madvise(region, 4096, madv_cold)  # splits it again

    mover = threading.Thread(target=move)
    mover.start()
    function = type(nothing)(code, globals())
    sys.setswitchinterval(1e-4)
    for _ in range(times):
        function(*arguments)
    done.set()
    mover.join()


def call_while_threads_end(times, symbol):
    for _ in range(times):
        _thread.start_new_thread(nothing, ())
        call_with_zeros(1, symbol)


def load(path):
    clocks.library = ctypes.CDLL(path)


def call_with_zeros(times, *symbols):
    for symbol in symbols * times:
        getattr(clocks.library, symbol)(*[None] * 12)


if __name__ == "__main__":
    serve(globals())

"""A pipeline that works hard, for a long time, and checks each of its own results."""

import functools
import gc
import multiprocessing
import os
import threading
import zlib

from pipeline_shapes import DiffusionPipeline, no_grad

from serving import serve

STEPS = 4
DATA = bytes(range(256)) * 16


def pieces(count):
    yield from range(count)


def mix(value, piece):
    try:
        return zlib.crc32(DATA, value) // (piece % 7)
    except ZeroDivisionError:
        return value + 1


class Module:
    def _wrapped_call_impl(self, value, count):
        return self.forward(value, count)

    __call__ = _wrapped_call_impl

    def forward(self, value, count):
        return functools.reduce(mix, pieces(count), value)


class Painter(DiffusionPipeline):
    @no_grad
    def __call__(self, count):
        value = self.text_encoder(1, count)
        for _ in range(STEPS):
            value = self.unet(value, count)
        return value


class Sketcher(DiffusionPipeline):
    """Its one component has another name, and may get the address that a Painter's had."""

    @no_grad
    def __call__(self, count):
        return self.transformer(1, count)


def build():
    return Painter(text_encoder=Module(), unet=Module())


pipeline = build()
RIGHT = {count: pipeline(count) for count in (1, 300)}
results = []
stopping = threading.Event()
threads = []


def request(count=300):
    results.append(pipeline(count) == RIGHT[count])


def tally():
    """How many results were right, and how many wrong, since the last time."""
    taken = [results.pop() for _ in range(len(results))]
    return taken.count(True), taken.count(False)


def in_threads(count, function, *arguments):
    batch = [threading.Thread(target=function, args=arguments) for _ in range(count)]
    for thread in batch:
        thread.start()
    for thread in batch:
        thread.join()


def in_child():
    if not (pid := os.fork()):
        os._exit(pipeline(300) != RIGHT[300])
    results.append(os.waitpid(pid, 0)[1] == 0)


def begin():
    """Until end(): requests in a steady thread, in fresh ones, and in children."""

    def repeat(function, *arguments):
        while not stopping.wait(0.001):
            function(*arguments)

    for work in ((request,), (in_threads, 2, request), (in_child,)):
        threads.append(threading.Thread(target=repeat, args=work))
        threads[-1].start()


def end():
    stopping.set()
    for thread in threads:
        thread.join()
    return tally()


def busy(count, requests):
    barrier = threading.Barrier(count)
    in_threads(count, lambda: [barrier.wait(), *(request() for _ in range(requests))])
    return tally()


def brief(count):
    for _ in range(count // 10):
        in_threads(10, request, 1)
    return tally()


def rebuild(times):
    global pipeline
    for _ in range(times):
        pipeline = None
        gc.collect(0)
        pipeline = Sketcher(transformer=Module())
        pipeline(300)
        pipeline = None
        pipeline = build()
        request()
    return tally()


def storm(times):
    for piece in range(times):
        mix(0, piece)
    return times


def crowd_of_children(count):
    """They stay until dismiss()."""
    global barrier, children
    barrier = multiprocessing.Barrier(count + 1)
    children = [multiprocessing.Process(target=barrier.wait) for _ in range(count)]
    for child in children:
        child.start()


def hire(count, requests):
    """Children that serve so many requests each, all at once, at dismiss()."""
    global barrier, children

    def work():
        barrier.wait()
        os._exit(any(pipeline(300) != RIGHT[300] for _ in range(requests)))

    barrier = multiprocessing.Barrier(count + 1)
    children = [multiprocessing.Process(target=work) for _ in range(count)]
    for child in children:
        child.start()


def dismiss():
    barrier.wait()
    for child in children:
        child.join()
    return sum(child.exitcode == 0 for child in children)


serve(globals())

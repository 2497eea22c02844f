"""Four threads at once, for a Python without the GIL; and hot loops, for one with the JIT."""

import contextlib
import gc
import sys
import threading
import time

import nets
import pipeline_shapes

from serving import serve

THREADS = 4


def together(work):
    barrier = threading.Barrier(THREADS)

    def run():
        barrier.wait()
        work()

    crowd = [threading.Thread(target=run) for _ in range(THREADS)]
    for thread in crowd:
        thread.start()
    for thread in crowd:
        thread.join()


def plain(number):
    return number + 1


def catches():
    with contextlib.suppress(ZeroDivisionError):
        raises()
    try:
        raises()
    except ZeroDivisionError:
        plain(0)


def raises():
    return 1 / 0


def yields():
    yield 1
    yield 2


def call_all(times):
    def work():
        for _ in range(times):
            catches()
            list(yields())

    together(work)
    return getattr(sys, "_is_gil_enabled", lambda: True)()


def call_new_functions(count):
    """The threads race to each function's first call."""
    spaces = [{"__name__": "made"} for _ in range(count)]
    for space in spaces:
        exec("def new(): pass", space)
    together(lambda: [space["new"]() for space in spaces])


def build_in_a_thread():
    """Its memory outlives it."""
    thread = threading.Thread(target=nets.build)
    thread.start()
    thread.join()


def computes(ns):
    end = time.monotonic_ns() + ns
    while time.monotonic_ns() < end:
        pass


def compute(ms):
    spans = []

    def work():
        start = time.monotonic_ns()
        computes(ms * 1_000_000)
        spans.append(time.monotonic_ns() - start)

    together(work)
    return sum(spans)


def collect():
    start = time.thread_time_ns()
    for _ in range(5):
        gc.collect()
    return time.thread_time_ns() - start


def keep_objects(count):
    pipeline_shapes.kept.append([[] for _ in range(count)])


class Looping(pipeline_shapes.DiffusionPipeline):
    def __call__(self, times):
        for _ in range(times):  # first, before the hits on the slot have switched it off
            self.second.forward(1)
        for _ in range(times):
            self.first(1)


pipelines = []


def build_pipeline():
    pipelines.append(pipeline_shapes.make(Looping))


def call_pipeline(times):
    pipelines[0](times)


def call_pipelines(requests, times):
    together(lambda: [call_pipeline(times) for _ in range(requests)])


def call_net_by_name(times):
    net = nets.nets["Net"]
    for _ in range(times):
        net.forward()


def keep_calling_head_by_name():
    def loop(head):
        while True:
            head.forward()
            nets.books.clear()

    threading.Thread(target=loop, args=[nets.nets["Net"].head], daemon=True).start()
    time.sleep(0.2)


if __name__ == "__main__":
    serve(vars(nets) | globals() | {"sleep": time.sleep})

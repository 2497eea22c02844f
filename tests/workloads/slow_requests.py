"""Requests that are slow for a planted reason, with the truth by the thread's own clocks."""

import collections
import gc
import os
import queue
import threading
import time

from serving import pause, serve


def clocks():
    with open("/proc/thread-self/schedstat") as file:
        queued = int(file.read().split()[1])
    return collections.Counter(wall=time.monotonic_ns(), cpu=time.thread_time_ns(), queued=queued)


def compute(ms):
    end = time.thread_time_ns() + ms * 1_000_000
    while time.thread_time_ns() < end:
        pass


def wait_for_disk():
    time.sleep(0.2)


def wait_for_tape():
    time.sleep(0.5)


def crunch():
    compute(200)


def work():
    compute(100)


def collect():
    end = time.thread_time_ns() + 200_000_000
    while time.thread_time_ns() < end:
        gc.collect()


def flush(stop):
    while not stop:
        pass


def beside_a_hog(task):
    stop = []
    orders.put(stop)
    task()
    stop.append(True)


def share_the_gil():
    beside_a_hog(work)


def starve():
    """Each system call hands the GIL over for a whole turn. The hog ends before the request."""
    (hog,) = (thread for thread in threading.enumerate() if thread.name == "metrics")
    beside_a_hog(lambda: [time.sleep(0.001) for _ in range(30)])
    hog.join()


def share_the_cpu():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    rivals = []
    for _ in range(5):
        if not (pid := os.fork()):
            compute(100)
            os._exit(0)
        rivals.append(pid)
    work()
    os.sched_setaffinity(0, allowed)
    children.extend(rivals)


def stage(trouble):
    compute(2)
    if trouble:
        globals()[trouble]()


def handle(items, trouble=None):
    if trouble == "stuck":
        pause()
    before = clocks()
    compute(len(items))
    stage(trouble)
    return clocks() - before


def throttled():
    with open(os.environ["QUOTA"], "w") as quota:
        quota.write("20000")
    work()


def load_adapter():
    compute(30)


def large(size, trouble=None):
    for _ in range(6):
        handle([0] * 3)
    handle([0] * size, trouble)


def requests(trouble, usual=None):
    """Six usual requests, and the one whose clocks are returned."""
    if trouble in ("share_the_gil", "starve"):  # starting a thread is a wait of another kind
        threading.Thread(target=lambda: flush(orders.get()), name="metrics").start()
    for _ in range(6):
        handle([0] * 3, usual)
    truth = handle([0] * 3, trouble)
    while children:
        os.waitpid(children.pop(), 0)
    return truth


def stuck(size):
    handle([0] * size, "stuck")


def healthy(count):
    for _ in range(count):
        handle([0] * 30)


def with_loads(count):
    for _ in range(count):
        load_adapter()
        handle([0] * 30)


def at_once(count):
    healthy(5)
    start = threading.Barrier(count)

    def client():
        start.wait()
        handle([0] * 30)

    threads = [threading.Thread(target=client) for _ in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


orders, children = queue.SimpleQueue(), []
garbage = [[number] for number in range(100_000)]
gc.disable()
serve(globals())

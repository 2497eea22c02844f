"""A process that makes others, in every way. Each worker answers with its PID and its own count."""

import ctypes
import importlib
import json
import multiprocessing
import os
import pathlib
import subprocess
import sys
import threading
import time

from serving import serve

made = 0
held = []  # workers that wait to be told to work


def work():
    global made
    made += 1


def labour(times):
    global made
    made = 0
    for _ in range(times):
        work()
    return os.getpid(), made


def await_probes():
    """Until the profiler's metrics name this process. Importing a framework takes as long."""
    metrics = pathlib.Path(os.environ["METRICS"])
    while not (metrics.exists() and f'pid="{os.getpid()}"' in metrics.read_text()):
        time.sleep(0.02)


def import_and_labour(times):
    """Its function is defined only once the worker is traced."""
    await_probes()
    colorsys = importlib.import_module("colorsys")
    for _ in range(times):
        colorsys.rgb_to_yiq(0, 0, 0)
    return os.getpid(), times


def be_a_rank(times):
    """The later ranks make more requests, and have a slower unet."""
    await_probes()
    rank = int(os.environ["RANK"])
    importlib.import_module("service").generate(times + rank, 2 + 30 * rank)
    return os.getpid(), times + rank


def call_library(times):
    """It is loaded once the worker is traced."""
    await_probes()
    library = ctypes.CDLL(os.environ["LIBRARY"])
    time.sleep(0.3)  # as setting up a GPU does
    for _ in range(times):
        library.cuStreamSynchronize(None)
    return labour(times)


def take_orders(pipe):
    pipe.send(os.getpid())
    while (order := pipe.recv()) is not None:
        pipe.send(globals()[order[0]](*order[1:]))


def hire(method, count=1):
    """Starts workers that stay."""
    context = multiprocessing.get_context(method)
    pids = []
    for _ in range(count):
        ours, theirs = context.Pipe()
        worker = context.Process(target=take_orders, args=(theirs,), daemon=True)
        worker.start()
        held.append((worker, ours))
        pids.append(ours.recv())
    return pids


def hire_from_thread(method):
    pids = []
    thread = threading.Thread(target=lambda: pids.extend(hire(method)))
    thread.start()
    thread.join()
    return pids


def order(name, times):
    """The first worker does so many, the second twice that, and so on."""
    for place, (_, pipe) in enumerate(held, 1):
        pipe.send((name, times * place))
    return dict(pipe.recv() for _, pipe in held)


def dismiss():
    for _, pipe in held:
        pipe.send(None)
    statuses = []
    while held:
        worker, _ = held.pop()
        worker.join()
        statuses.append(worker.exitcode)
    return statuses


def fork_briefly(times):
    """The child is gone within a millisecond or two."""
    if not (pid := os.fork()):
        labour(times)
        os._exit(0)
    os.waitpid(pid, 0)
    return pid


def run_tools(count):
    for _ in range(count):
        subprocess.run(["true"], check=True)


def run_through_shell(times):
    argv = [
        "sh",
        "-c",
        '"$@"; true',
        "sh",
        sys.executable,
        __file__,
        "import_and_labour",
        str(times),
    ]
    return json.loads(subprocess.check_output(argv))


def become(times):
    """A fork that calls exec."""
    if not (pid := os.fork()):
        os.execv(sys.executable, [sys.executable, __file__, "import_and_labour", str(times)])
    return os.waitpid(pid, 0)[1]


def daemonise(times):
    """Ends at once. An orphaned grandchild does the work, and answers."""
    if os.fork() or os.fork():
        os._exit(0)
    print(json.dumps(import_and_labour(times)), flush=True)
    os._exit(0)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        os.write(1, json.dumps(globals()[sys.argv[1]](int(sys.argv[2]))).encode() + b"\n")
    else:
        serve(globals())

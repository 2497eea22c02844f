"""A process that makes others, in every way. Each worker answers with its PID and its own count."""

import contextlib
import importlib
import json
import multiprocessing
import os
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
    """A worker that imports a framework takes this long anyway."""
    time.sleep(0.05)
    deadline = time.monotonic() + 20
    while "[uprobes" not in open("/proc/self/maps").read() and time.monotonic() < deadline:  # noqa: SIM115
        time.sleep(0.01)
        (lambda: None)()
    time.sleep(0.3)


def import_and_labour(times):
    """Its function is defined only once the worker is traced."""
    await_probes()
    colorsys = importlib.import_module("colorsys")
    for _ in range(times):
        colorsys.rgb_to_yiq(0, 0, 0)
    return os.getpid(), times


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


def daemonise(times):
    """Ends at once. An orphaned grandchild does the work, and answers."""
    if os.fork() or os.fork():
        os._exit(0)
    print(json.dumps(import_and_labour(times)), flush=True)
    os._exit(0)


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        if len(sys.argv) > 1:
            print(json.dumps(globals()[sys.argv[1]](int(sys.argv[2]))))
        else:
            serve(globals())

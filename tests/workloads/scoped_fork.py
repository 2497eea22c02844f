"""Forks while another thread is attaching. The fork opens a scope, and exits with its count."""

import os
import signal
import threading

import execprof
from serving import say


def work():
    pass


def count_in_fork():
    signal.alarm(60)
    with execprof.Scope(py="__main__:work") as scope:
        work()
        work()
    os._exit(scope.stats().method("work").calls)


def attach():
    with execprof.Scope(native="libc:getppid"):
        pass


def is_attaching():
    try:
        return any("bpf" in os.readlink(fd.path) for fd in os.scandir("/proc/self/fd"))
    except FileNotFoundError:
        return False


thread = threading.Thread(target=attach)
thread.start()
while thread.is_alive() and not is_attaching():
    pass
child = os.fork() or count_in_fork()
thread.join()
say(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))

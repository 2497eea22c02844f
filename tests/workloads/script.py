"""A program of no framework, whose functions time themselves, among threads that do nothing."""

import queue
import threading
import time

from serving import Clocks, serve

clocks = Clocks()


class Parser:
    def hot(self):
        end = time.monotonic() + 0.006
        while time.monotonic() < end:
            pass


def waits_for_the_disk():
    time.sleep(0.003)


def polls():
    while True:
        time.sleep(0.02)


def work(ms):
    clocks.clear()
    end = time.monotonic() + ms / 1000
    while time.monotonic() < end:
        for name, function in [("Parser.hot", Parser().hot), ("waits", waits_for_the_disk)]:
            with clocks.reading(name, "inside"):
                function()
    return clocks


def one_long_call():
    start = time.monotonic_ns()
    sum(range(10**8))
    return time.monotonic_ns() - start


def descend(levels, ms):
    return descend(levels - 1, ms) if levels else work(ms)


for idler in (polls, threading.Event().wait, queue.Queue().get):
    threading.Thread(target=idler, daemon=True).start()
serve(globals())

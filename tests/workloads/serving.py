"""What the Python workloads share: the loop that takes requests, and their own clocks."""

import collections
import contextlib
import functools
import json
import sys
import time


def say(value):
    print(json.dumps(value), flush=True)


def pause():
    """Says that it has got this far, and waits for a line."""
    say("paused")
    sys.stdin.readline()


def serve(requests):
    say("ready")
    while line := sys.stdin.readline():
        name, *words = line.split()
        say(requests[name](*(int(word) if word.isdigit() else word for word in words)))


# A Counter calls Python code for a new key. That would get a row in the runs where it is held up.
Counts = functools.partial(collections.defaultdict, int)


class Clocks(collections.defaultdict):
    """For each name: its calls, and their time by readings just inside and just outside them."""

    def __init__(self):
        super().__init__(Counts)

    @contextlib.contextmanager
    def reading(self, name, side):
        start = time.monotonic_ns()
        try:
            yield
        finally:
            self[name][side] += time.monotonic_ns() - start
            self[name]["calls"] += side == "inside"

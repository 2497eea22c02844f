"""Writes a random program and runs it: call trees with threads, recursion and exceptions.

The program logs each call itself, with the clock just inside it and just outside it.
"""

import random
import sys
import threading
import time

from serving import serve

FUNCTIONS = 12

CALL = """\
before = clock()
try:
    {callee}(depth - 1, luck, log)
finally:
    log.append(("outside", "{callee}", clock() - before))"""

STATEMENTS = [
    "{call}",
    "{call}",
    "if luck.random() < 0.5:\n{inner}",
    "for _ in range(luck.randrange(3)):\n{inner}",
    "try:\n{inner}\nexcept KeyError:\n    pass",
    "try:\n{inner}\nexcept (KeyError, ValueError):\n    raise",
    "try:\n{inner}\nexcept ValueError as error:\n    raise KeyError from error",
    "try:\n{inner}\nexcept Exception:\n{other}",
    "try:\n{inner}\nfinally:\n{other}",
    "if luck.random() < 0.2:\n    raise ValueError",
    "if luck.random() < 0.2:\n    {{}}[0]",
    "if luck.random() < 0.2:\n    return luck",
    "if luck.random() < 0.1:\n    sleep(0.0002)",
]

# The body is not wrapped in a handler, so that every way of leaving a frame comes up.
FUNCTION = """\
def {name}(depth, luck, log):
    log.append(("enter", "{name}", clock()))
    if depth == 0:
        return
{body}
"""


def indent(text):
    return "\n".join("    " + line for line in text.splitlines())


def statement(luck, nesting=0):
    call = CALL.format(callee=f"f{luck.randrange(FUNCTIONS)}")
    if nesting == 2:
        return call
    inner, other = (indent(statement(luck, nesting + 1)) for _ in range(2))
    return luck.choice(STATEMENTS).format(call=call, inner=inner, other=other)


def write_program(luck):
    functions = [
        FUNCTION.format(name=f"f{i}", body=indent("\n".join(statement(luck) for _ in range(4))))
        for i in range(FUNCTIONS)
    ]
    roots = "\n".join(
        f"try:\n{indent(CALL.format(callee=f'f{i}'))}\nexcept Exception:\n    pass"
        for i in range(FUNCTIONS)
    )
    return "\n".join([*functions, f"def main(depth, luck, log):\n{indent(roots)}"])


def summarise(log, truth):
    """A call's inner reading runs from its own first clock to that of its last callee."""
    stack = []
    for kind, name, value in log:
        row = truth.setdefault(name, {"calls": 0, "inside": 0, "outside": 0})
        if kind == "enter":
            row["calls"] += 1
            stack.append((name, value))
            latest = value
            continue
        _, entered = stack.pop()
        if all(name != outer for outer, _ in stack):
            row["inside"] += latest - entered
            row["outside"] += value


def run(seed):
    namespace = {"__name__": "generated", "clock": time.monotonic_ns, "sleep": time.sleep}
    exec(write_program(random.Random(seed)), namespace)
    sys.setswitchinterval(1e-4)
    logs = [[] for _ in range(4)]
    threads = [
        threading.Thread(target=namespace["main"], args=(6, random.Random(seed + i), log))
        for i, log in enumerate(logs)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    truth = {}
    for log in logs:
        summarise(log, truth)
    return truth


if __name__ == "__main__":
    serve(globals())

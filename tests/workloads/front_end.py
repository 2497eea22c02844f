"""The front end of a server of no framework, which serves many prompts in each step."""

import collections
import dataclasses
import pickle
import sys
import time

from serving import serve


@dataclasses.dataclass
class Id:
    value: str


class Plain:
    def __init__(self, number, tokens):
        self.request_index = 0
        self.request_id = Id(f"SECRET-é-{'x' * 300 * (number % 2)}-{number}")
        self.tokens = [7] * tokens


class Slotted:
    __slots__ = ("request_id", "request_index", "tokens")
    __init__ = Plain.__init__


class Pickled(Plain):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        pickle.dumps(self)  # which moves its attributes into a dict


class Wide(Plain):
    def __init__(self, *arguments):
        for number in range(50):
            setattr(self, f"attribute{number}", number)
        super().__init__(*arguments)


class FrontEnd:
    seconds = 0.005

    def add(self, request):
        latest_ns[request.request_id.value] = time.monotonic_ns()

    @classmethod
    def emit(cls, outputs):
        if cls.seconds:
            time.sleep(cls.seconds)


def add(kind, *prompts):
    for tokens in prompts:
        request = globals()[kind](len(latest_ns), tokens)
        FrontEnd().add(request)
        made.update(prompt_tokens=tokens, requests=1)


def step(kind, *tokens):
    """For each prompt so far, so many tokens."""
    outputs = [globals()[kind](*each) for each in enumerate(tokens)]
    FrontEnd.emit(outputs)
    now_ns = time.monotonic_ns()
    for name in (output.request_id.value for output in outputs if output.tokens):
        wait = "between_tokens" if name in started else "first_token"
        made.update({wait: 1, f"{wait}_ns": now_ns - latest_ns.get(name, now_ns)})
        started.add(name)
        latest_ns[name] = now_ns
    made.update(output_tokens=sum(tokens))


def steps(kind, count, *tokens):
    for _ in range(count):
        step(kind, *tokens)


def crowd(count):
    add("Plain", *[2] * count)
    step("Plain", *[1] * count)


def flood(ms):
    """So many steps that a watchpoint on them takes most of the time."""
    FrontEnd.seconds, outputs = 0, [Plain(0, 1)]
    end = time.monotonic() + ms / 1000
    while time.monotonic() < end:
        FrontEnd.emit(outputs)


def backlog(count):
    """The first prompt gets its token only after all the others have come."""
    add("Plain", *[2] * count)
    step("Plain", 1)


def spin(ms):
    """Calls of plain functions, which probes on all calls make costly."""
    end = time.monotonic() + ms / 1000
    while time.monotonic() < end:
        (lambda: None)()


def truth():
    answer = dict(made)
    made.clear()
    return answer


made, latest_ns, started = collections.Counter(), {}, set()
sys.modules["front_end"] = sys.modules[__name__]
serve(globals())

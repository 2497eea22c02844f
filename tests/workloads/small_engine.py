"""An engine of no framework, for the lines of a preset file to name. It counts its own calls."""

import dataclasses
import gc
import pickle
import sys
import time

from serving import Counts, serve

made = Counts()


def work(row, ms=1):
    made[row] += 1
    time.sleep(ms / 1000)


@dataclasses.dataclass
class Batch:
    name: str
    tokens: int


class Session:
    def __init__(self, path):
        self.path = path

    def run(self):
        work("session")


class Tokenizer:
    def __call__(self, text):
        work("tokenize")

    def decode(self):
        work("detokenize")


class FastTokenizer(Tokenizer):
    pass


class Future:
    def result(self, row):
        work(row)


class Scheduler:
    def schedule(self, tokens):
        Future().result("schedule")
        return Batch("SECRET", tokens)


class Executor:
    def execute(self, batch):
        if is_remote:
            pickle.dumps(batch)  # which moves its attributes into a dict
        work("model", 1 + batch.tokens)


class Engine:
    def __init__(self):
        self.scheduler, self.executor = Scheduler(), Executor()

    def step(self, tokens):
        made["step"] += 1
        batch = self.scheduler.schedule(tokens)
        self.executor.execute(batch)
        Future().result("wait")

    def queued_step(self, tokens):
        made["step"] += 1
        batch = self.scheduler.schedule(tokens)
        self.executor.execute(batch)
        Future().result("wait")


class Chat:
    def __init__(self):
        self.tokenizer = FastTokenizer()

    def answer(self, prompt=None, **options):
        work("answer", 300 if len(options.get("text", prompt)) > 100 else 1)
        self.tokenizer(prompt)
        self.tokenizer.decode()
        sessions[0].run()


def handle(node, text):
    time.sleep(0.3 if len(text) > 100 else 0.001)
    visit(node)


def visit(node):
    work(f"node/{type(node).__name__}")


def build(kind):
    global built
    built = globals()[kind]()
    gc.collect()


def step(method, remote, *sizes):
    global is_remote
    is_remote = remote
    made.clear()
    for tokens in sizes:
        getattr(built, method)(tokens)
    return made


def answer(kind, *sizes):
    made.clear()
    for size in sizes:
        if kind == "keyword":
            built.answer(text=["SECRET"] * size)
        else:
            built.answer("S" * size)
    return made


def run_sessions():
    for times, session in enumerate(sessions, 1):
        for _ in range(times):
            session.run()


def handle_all():
    made.clear()
    for node in [Future(), Future(), 1] * 5:
        handle(node, "SECRET")
    handle(None, "SECRET" * 50)
    return made


HUB = "/hub/models--an--encoder/snapshots/1f/onnx/model.onnx"
sessions = [Session(path) for path in ("/models/vad/model.onnx", HUB, None)]
sys.modules["small_engine"] = sys.modules[__name__]
serve(globals())

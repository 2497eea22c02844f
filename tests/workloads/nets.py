"""Plain modules, of no framework, that count and time their own calls by path."""

import collections
import gc
import threading
import time

from little_torch import nn

from serving import pause, serve

books = []
nets = {}


class Counted(nn.Module):
    path, seconds = None, 0

    def forward(self, work=None):
        start = time.monotonic_ns()
        try:
            self.run(work)
        finally:
            books.append((self.path, time.monotonic_ns() - start))

    def run(self, work):
        if self.seconds:
            time.sleep(self.seconds)
        if work:
            work()


class Block(Counted):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = Counted(), Counted()

    def run(self, work):
        self.conv()
        self.norm()
        self.norm(work)


class Net(nn.Module):
    def __init__(self, blocks):
        super().__init__()
        self.blocks = nn.ModuleList(Block() for _ in range(blocks))
        self.head = Counted()

    def forward(self, work=None):
        start = time.monotonic_ns()
        try:
            for block in self.blocks:
                block()
            self.head(work)
        finally:
            books.append((self.path, time.monotonic_ns() - start))


class Talker(Net):
    def generate(self, tokens):
        """As transformers does it."""
        self(lambda: time.sleep(0.05))
        step = self.__call__
        for _ in range(tokens - 1):
            step()


def label(root, name):
    for path, module in root.named_modules(prefix=name):
        vars(module)["path"] = path
    return root


def build(name="Net", blocks=6):
    nets[name] = label(globals()[name.partition("#")[0]](blocks), name)


def rebuild(blocks):
    """The new modules get the old ones' addresses, in another order."""
    del nets["Net"]
    gc.collect()
    build("Net", blocks)


def truth():
    """For each path since this was last asked: its calls, and their time as read inside them."""
    rows = collections.defaultdict(collections.Counter)
    for path, ns in books:
        rows[path].update(calls=1, inside=ns)
    books.clear()
    return rows


def infer(times, name="Net"):
    for _ in range(times):
        nets[name]()


def in_threads(threads, times):
    crowd = [threading.Thread(target=infer, args=[times]) for _ in range(threads)]
    for thread in crowd:
        thread.start()
    for thread in crowd:
        thread.join()


def by_name(times, way):
    for _ in range(times):
        getattr(nets["Net"], way)()
        time.sleep(0.02)


def head_by_name(times, way):
    """It has no child whose call could give it away."""
    for _ in range(times):
        getattr(nets["Net"].head, way)(lambda: time.sleep(0.02))


def many_by_name(times):
    """Of more classes than there are watchpoints."""
    for _ in range(times):
        for module in nets["Net"].blocks:
            module.forward()


def vary_blocks():
    """Gives each block a class and a `forward` of its own."""
    for block in nets["Net"].blocks:
        exec("class Own(Block):\n def forward(self): Block.forward(self)", globals(), names := {})
        object.__setattr__(block, "__class__", names["Own"])


def generate(tokens):
    nets["Talker"].generate(tokens)


def slow_down(block, ms):
    nets["Net"].blocks[block].conv.seconds = ms / 1000


def add_slow_hook(block, ms):
    def copy_to_the_host(module, arguments):
        time.sleep(ms / 1000)

    nets["Net"].blocks[block].norm.register_forward_pre_hook(copy_to_the_host)


def swap_and_grow():
    net = nets["Net"]
    net.blocks[0].conv = Counted()
    net.blocks.add_module(str(len(net.blocks._modules)), Block())
    label(net, "Net")


def fail():
    try:
        nets["Net"](lambda: 1 / 0)
    except ZeroDivisionError:
        return True


def paused():
    nets["Net"](pause)


def nothing():
    pass


def spin(ms):
    """Calls of plain functions, which probes on all calls make costly."""
    end, calls = time.monotonic() + ms / 1000, 0
    while time.monotonic() < end:
        nothing()
        calls += 1
    return calls


def in_greenlets(count):
    """Each call is interrupted by all of the others."""
    from greenlet import getcurrent, greenlet

    main = getcurrent()
    crowd = [greenlet(lambda: nets["Net"](main.switch)) for _ in range(count)]
    for _ in range(2):
        for each in crowd:
            each.switch()


def deep(levels):
    class Deep(nn.Module):
        def forward(self, level):
            if level:
                self(level - 1)

    nets["Deep"] = Deep()
    nets["Deep"](levels - 1)


if __name__ == "__main__":
    serve(globals())

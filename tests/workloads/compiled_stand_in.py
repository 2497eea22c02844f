"""Random functions, listed where Dynamo lists its rewritten code. This needs no PyTorch."""

import dis
import json
import random
import sys
import types
from pathlib import Path

from compiled_text import code_of

from serving import serve

log = []
functions = {}
listed = {}
CONSTANTS = ["None", "True", "0", "-1", "2.5", "-0.0", "1e-7", "1 << 80", "'it\\'s\\n\\x1b'"]
CONSTANTS += ["'é\\u202e'", "b'\\xff'", "(1, (2,))", "()", "...", "3j"]


class Probe:
    """Logs all that is done to it, so that two functions can be compared step by step."""

    def __init__(self, name):
        vars(self)["name"] = name

    def __repr__(self):
        return self.name

    def __bool__(self):
        log.append(f"bool {self.name}")
        return random.Random(len(log)).random() < 0.5

    def __iter__(self):
        log.append(f"iter {self.name}")
        return iter([Probe(f"{self.name}.0"), Probe(f"{self.name}.1")])

    def __format__(self, spec):
        log.append(f"format {self.name} {spec}")
        return self.name


def logging(operation):
    def method(*arguments, **keywords):
        log.append(f"{operation} {arguments} {keywords}")
        return Probe(f"p{len(log)}")

    return method


OPERATIONS = "call getattr setattr delattr getitem setitem delitem contains neg invert pos lt ge"
for name in (*OPERATIONS.split(), "add", "sub", "matmul", "pow", "iadd", "ixor"):
    setattr(Probe, f"__{name}__", logging(name))

# P stands for an expression that gives a Probe, E for any expression, and V for a variable.
PROBES = """P(E, E); P(E, key=E); P(*[E, E], **{'k': E}); P(*P); P.method(E); P.member; P[E]; P[E:E]
    P[::E]; (P + E); (P - E); (P @ E); (P ** E); (-P); (~P); (+P); (P < E); (P >= E); (P and P)
    (P or P); (P if E else P); (V := P); [P, E][0]; (E, P)[-1]; [E, P, E][1:][0]"""
OTHERS = """[E, E]; (E,); {'a': E, 'b': E}; {P: E}; [*P, E]; (*[E], E); (not P); (P is None)
    (E in P); (P is not P); f'{a!r:>4} {b}'"""
STATEMENTS = """V = P; V, V = P, P; V, V = P; V = V = P; V += E; P.member = E; P[E] = E; P[E:] = E
    del P[E]; del P.member; P; shared = P; P[E] ^= E; items = [E]; items.append(E); P(items)"""


def pick(chance, forms):
    return chance.choice(forms.replace("\n", ";").split(";")).strip()


def expand(chance, form, depth):
    def part(letter):
        if letter == "V":
            return chance.choice("abc")
        if letter == "E" and chance.random() < 0.3:
            return f"({chance.choice(CONSTANTS)})"
        if letter == "E" and depth and chance.random() < 0.4:
            return expand(chance, pick(chance, OTHERS), depth - 1)
        if depth and chance.random() < 0.6:
            return expand(chance, pick(chance, PROBES), depth - 1)
        return chance.choice(["a", "b", "c", "shared"])

    return "".join(part(letter) if letter in "PEV" else letter for letter in form)


def block(chance, depth):
    lines = []
    for _ in range(chance.randint(1, 3)):
        if depth and chance.random() < 0.4:
            for head in ("if P:", "else:")[: chance.randint(1, 2)]:
                lines += [expand(chance, head, 1), *block(chance, depth - 1)]
        elif depth and chance.random() < 0.15:
            lines += [expand(chance, "for V in P:", 1), *block(chance, depth - 1)]
        else:
            lines.append(expand(chance, pick(chance, STATEMENTS), 2))
    if chance.random() < 0.2:
        lines.append(expand(chance, "return E", 2))
    return [f"    {line}" for line in lines]


def enlist(source):
    scope = {"__name__": "made"}
    exec(compile(source, "<made>", "exec"), scope)
    function = next(each for each in scope.values() if isinstance(each, types.FunctionType))
    functions[function.__name__] = function.__code__
    listed[id(function.__code__)] = function.__code__
    return function.__name__, source


def observe(code, scope):
    log.clear()
    scope["shared"] = Probe("shared")
    result = types.FunctionType(code, scope)(Probe("a"), Probe("b"), c=Probe("c"))
    return [*log, repr(result), repr(scope["shared"])]


def make_random(seed, count):
    """Each has run often enough for the interpreter to specialize it. Returns their sources."""
    sources = {}
    for number in range(count):
        chance = random.Random(f"{seed} {number}")
        head = [f"def f{number}(a, b, *, c):", "    global shared", "    items = []"]
        name, source = enlist("\n".join([*head, *block(chance, 2), "    return a, b, c, items"]))
        sources[name] = source
        for _ in range(10 * (number % 2)):
            observe(functions[name], {})
    return sources


def run_both(path):
    """Given texts by name: what each function does, and what its text does."""
    results = {}
    for name, text in json.loads(Path(path).read_text()).items():
        scope = {}
        code = code_of(text, functions[name], scope)
        results[name] = [observe(functions[name], {}), observe(code, scope)]
    return results


def make_loop():
    """Returns its instructions, as offset, name, and the target of a jump."""
    enlist("def loop(a):\n    while a:\n        b = a.pop()\n        print(b.real, 1.5)")
    for _ in range(20):
        types.FunctionType(functions["loop"], {"print": max})([1, 2])
    jumps = dis.hasjrel + dis.hasjabs
    return [
        [each.offset, each.opname, each.argval if each.opcode in jumps else None]
        for each in dis.get_instructions(functions["loop"])
    ]


def make_damaged(seed):
    """Code that would crash the interpreter, and so is never run."""
    chance = random.Random(seed)
    for code in list(functions.values()):
        units = bytearray(code.co_code)
        for _ in range(3):
            units[chance.randrange(len(units)) | 1] = chance.choice([0, 1, 2, 3, 200])
        damaged = code.replace(co_code=bytes(units))
        listed[id(damaged)] = damaged
    enlist("def wide(a):\n    b = (a, a)\n" + "    b = a(b, b) if a else a\n" * 300)


if __name__ == "__main__":
    utils = sys.modules["torch._dynamo.utils"] = types.ModuleType("utils")
    utils.orig_code_map = types.SimpleNamespace(values=listed)
    serve(globals())

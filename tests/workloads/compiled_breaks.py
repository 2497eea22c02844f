"""Functions that break Dynamo's graph in each usual way, and a check of their decompiled code."""

import collections
import contextlib
import dataclasses
import enum
import inspect
import io
import json
import sys
import types
from pathlib import Path

import torch
from compiled_text import code_of
from torch._dynamo import graph_break, utils
from torch._dynamo.eval_frame import _debug_get_cache_entry_list, skip_code

Pair = collections.namedtuple("Pair", "first second")
calls = 0


@torch.compiler.disable
def opaque(*arguments, **keywords):
    print(arguments, keywords)
    return arguments[0]


@dataclasses.dataclass
class Output:
    sample: torch.Tensor
    steps: int = 0


class Mode(enum.Enum):
    FAST = 1


def plain(x, y=2, *rest, scale=0.5, **others):
    return x.sin() * scale + y


def branches(x):
    y = x.sin()
    if y.sum() > 0:
        return y + 1
    return y.cos()


def short_circuits(x):
    return (x.sum() > 0 and x + 1, x.sum() > 0 or x - 1)


def calls_out(x):
    y = opaque(x + 1, -2.5, None, (1, (2,)), key=1 << 70, other=b"\0'")
    return opaque(*[y * 2, 1e100], **{"key": y}) + 1


def within_an_expression(x):
    return torch.add(x * 2, opaque(x + 1)[0:1], alpha=opaque(3)) + x.sum().item()


def containers(x):
    y = x + 1
    return {"a": [y, (y * 2,)], 3: Pair(y, 1), "b": {1, 2}, "c": slice(1, None), "d": Output(y)}


class Fields(collections.OrderedDict):
    """Like the outputs of transformers and diffusers, which Dynamo fills in a loop."""


def fills(x):
    fields = Fields()
    fields["first"], fields["second"] = x + 1, x * 2
    return fields


def mutates(x):
    global calls
    calls += 1
    state.items.append(x + 1)
    state.table["last"] = x * 2
    state.count = 1.5
    del state.spare
    graph_break()
    return x - 1


def make_closure(factor, word):
    def closure(x):
        nonlocal factor
        y = x * factor + len(word)
        factor = 4
        graph_break()
        return y * factor

    return closure


def has_cells(x):
    y = x + 1

    def inner(z=2):
        return y * z

    graph_break()
    return inner() + opaque(inner())


@torch.compiler.disable
def two(x):
    return [x, x + 1]


def unpacks(x):
    first, second = two(x * 2)
    return first + second


def formats(x):
    y = x + 1
    print(f"sum {y.sum():>20} of {y.shape}")
    return y


def callee(x):
    y = x + 2
    graph_break()
    return y * 2


def nested(x):
    return callee(x + 1) + 3


def without_gradients(x):
    with torch.no_grad():
        y = x + 1
        graph_break()
        y = y * 2
    return y + 1


@torch.compiler.disable
def refuse_negative(x):
    if x.sum() < 0:
        raise ValueError(torch.is_grad_enabled())


def raises_in_two_contexts(x):
    with torch.no_grad(), torch.autocast("cpu"):
        refuse_negative(x * 2)
    return x + 1


def loops(x):
    y = x.abs() + 1
    while y.sum() < 9:
        y = y + 1
    return y


def constants(x):
    return x + 1, torch.float16, torch.device("cpu"), Mode.FAST, float("inf"), ..., 2j, x.shape


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(3, 3)

    def forward(self, x):
        y = self.linear(x)
        if not y.isnan().any():
            y = y.relu()
        return y


CASES = [plain, branches, short_circuits, calls_out, within_an_expression, containers, mutates]
CASES += [make_closure(3, "hello"), has_cells, unpacks, formats, nested, without_gradients]
CASES += [raises_in_two_contexts, loops, fills, constants, Block()]
state = types.SimpleNamespace()


def observe(function, *arguments, **keywords):
    """All that a call does."""
    global calls
    calls = 0
    vars(state).update(items=[], table={}, count=0, spare=1)
    with contextlib.redirect_stdout(io.StringIO()) as printed, torch.enable_grad():
        try:
            result = function(*arguments, **keywords)
        except ValueError as error:
            result = error
        modes = torch.is_grad_enabled(), torch.is_autocast_enabled("cpu")
    return repr([result, printed.getvalue(), calls, sorted(vars(state).items()), modes])


def copy_lists(variables):
    return {name: each[:] if type(each) is list else each for name, each in variables.items()}


def entries():
    originals = dict.fromkeys(utils.orig_code_map.values.values())
    return [(code, entry) for code in originals for entry in _debug_get_cache_entry_list(code)]


def call_all():
    for case in CASES:
        for sign in (1, -1):
            observe(torch.compile(case, backend="eager"), sign * torch.ones(3))


def break_graphs():
    """Compiles each case, and keeps the variables with which each entry has been called."""
    call_all()
    ids = {id(entry.code): str(entry.compile_id) for _, entry in entries()}

    def take_call(frame, event, _):
        if event == "call" and id(frame.f_code) in ids:
            calls_of[ids[id(frame.f_code)]].append(copy_lists(frame.f_locals))

    calls_of.clear()
    skip_code(take_call.__code__)
    skip_code(copy_lists.__code__)
    sys.setprofile(take_call)
    call_all()
    sys.setprofile(None)


calls_of = collections.defaultdict(list)


def replay(code, variables):
    variables = copy_lists(variables)
    cells = {name: types.CellType(variables[name]) for name in code.co_freevars}
    function = types.FunctionType(code, globals(), closure=tuple(cells.values()))
    names = inspect.signature(function).parameters
    call = inspect.BoundArguments(inspect.signature(function), {n: variables[n] for n in names})
    seen = observe(function, *call.args, **call.kwargs)
    return seen + repr(sorted((name, cell.cell_contents) for name, cell in cells.items()))


def by_depyf(code):
    """None where it is not installed, or fails, as it does from Python 3.13 on."""
    with contextlib.suppress(Exception):
        import depyf

        return depyf.decompile(code)


def run_decompiled(path):
    """Given each entry's text: what the program's own code does, what ours does, and depyf's."""
    texts, results = json.loads(Path(path).read_text()), {}
    for original, entry in entries():
        key = str(entry.compile_id)
        if key not in texts:
            continue
        theirs = by_depyf(entry.code)
        result = results[key] = {"depyf_text": theirs}
        result["original"] = [replay(original, each) for each in calls_of[key]]
        code = code_of(texts[key], entry.code, globals())
        result["ours"] = [replay(code, each) for each in calls_of[key]]
        with contextlib.suppress(Exception):
            code = code_of(theirs, entry.code, globals())
            result["depyf"] = [replay(code, each) for each in calls_of[key]]
    return results

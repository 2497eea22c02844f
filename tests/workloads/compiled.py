"""Functions under torch.compile, and what Dynamo itself says of them."""

import collections
import gc
import os
import re
import sys
import time
import types

import torch
from compiled_breaks import break_graphs, run_decompiled  # noqa: F401 (requests)
from torch._dynamo import utils
from torch._dynamo.eval_frame import _debug_get_cache_entry_list

from serving import serve

compiled = {}


def make_blend(scale):
    def blend(x, offset):
        y = torch.sin(x) * scale
        torch._dynamo.graph_break()
        if y.sum() > 0:
            y = y + offset
        return torch.cos(
            y,
        )

    return blend


blend = make_blend(3)


class Layer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(4, 4)

    def forward(self, x):
        return self.linear(x).relu()


def run_blend(backend, *sizes):
    function = compiled.setdefault("blend", torch.compile(blend, backend=backend))
    start = time.monotonic_ns()
    for size in sizes:
        function(torch.ones(size), 1)
    return time.monotonic_ns() - start


def run_layer(backend, gradients):
    layer = compiled.setdefault("layer", torch.compile(Layer(), backend=backend))
    with torch.set_grad_enabled(bool(gradients)):
        layer(torch.ones(2, 4))


def run_shapes():
    """Symbolic sizes, several types, many dimensions, and a dict whose order is checked."""

    def reshape(x, others):
        total = sum(each.sum() for each in others.values())
        flat = torch.cat([x, x]).reshape(-1).to(torch.bfloat16)
        return flat[1:], x.argmax(), x.size(0) * 2 + 1, total, torch.ones([2] * 6) > 0

    others = collections.OrderedDict(first=torch.ones(2), second=torch.ones(2).half())
    torch.compile(reshape, backend="eager", dynamic=True)(torch.ones(5, 3), others)


def fold_strings():
    """Dynamo works out strings from the arguments, and puts them in its code as constants."""
    key = "hunter2"

    def label(x, prompt, seen):
        return x + len(key) + seen[prompt], "label", prompt.upper(), key.title()

    compiled["label"] = torch.compile(label, backend="eager")
    compiled["label"](torch.ones(1), "a red fox", {"a red fox": 1})


def exceed_the_limit():
    time.sleep(0.3)  # so that the watch engine has taken over
    function = torch.compile(lambda x, word: x + len(word), backend="eager")
    with torch._dynamo.config.patch(recompile_limit=1):
        for word in ("one", "two"):
            function(torch.ones(1), word)


def invalidate():
    """An entry goes when an object that it checks the identity of does."""

    def apply(x, kind):
        return x * kind.factor

    function = compiled["apply"] = torch.compile(apply, backend="eager")
    compiled["kept"] = type("Kept", (), {"factor": 2})
    function(torch.ones(1), type("Brief", (), {"factor": 3}))
    function(torch.ones(1), compiled["kept"])
    gc.collect()
    entries = _debug_get_cache_entry_list(apply.__code__)
    return [getattr(entry.guard_manager, "invalidation_reason", None) for entry in entries]


def records():
    """Of each compile so far."""
    return [
        {
            "function": record.co_name,
            "line": record.co_firstlineno,
            "reason": record.recompile_reason and record.recompile_reason.splitlines()[0],
            "failed": bool(record.fail_type),
            "ns": 1000 * (record.end_time_us - record.start_time_us),
        }
        for record in utils.get_compilation_metrics()
        if record.co_name and not record.is_runtime and record.is_forward
    ]


def forget():
    compiled.clear()
    torch._dynamo.reset()
    utils.clear_compilation_metrics()
    gc.collect()


def instances(name):
    return [thing for thing in gc.get_objects() if name in str(type(thing).__mro__)]


def tree_of(manager, seen):
    """A manager's value, the kind and text of its guards, and its children."""
    leaves = [*manager.get_leaf_guards(), *getattr(manager, "get_epilogue_lambda_guards", list)()]
    leaves = [leaf for leaf in leaves if not any(leaf is other for other in seen)]
    seen += leaves
    pairs = sorted(getattr(manager, "get_key_value_managers", dict)().items())
    children = [each for _, pair in pairs for each in pair if each] + manager.get_child_managers()
    return [
        manager.get_source(),
        [[type(leaf).__name__, text] for leaf in leaves for text in leaf.verbose_code_parts()],
        [tree_of(child, seen) for child in children],
    ]


def truth():
    from torch._inductor.codecache import PyCodeCache

    entries = {}
    for code in utils.orig_code_map.values.values():
        for entry in _debug_get_cache_entry_list(code):
            entries[str(entry.compile_id)] = {
                "function": code.co_qualname,
                "guards": entry.guard_manager.code_parts,
                "tree": tree_of(entry.guard_manager.root, []),
                "closure": list(entry.guard_manager.closure_vars),
                "graphs": [name for name in entry.code.co_names if "__compiled_fn" in name],
            }
    failures = [text for texts in utils.guard_failures.values() for text in texts]
    return {
        "torch": torch.__version__,
        "entries": entries,
        "failures": [text.splitlines()[0] for text in failures],
        "breaks": [each.reason for each in utils.graph_break_reasons],
        "fx_codes": [
            getattr(module, "_code", None) for module in instances("fx.graph_module.GraphModule'")
        ],
        "readable": {
            module._code: module.print_readable(print_output=False)
            for module in instances("fx.graph_module.GraphModule'")
            if "_code" in vars(module) and "_graph" in vars(module)
        },
        "paths": [module.__file__ for module in PyCodeCache.modules],
        "inductor": {
            graph.cache_key: [graph.inductor_post_grad_graph_str, graph.runnable_graph_str or None]
            for graph in instances("CompiledFxGraph'")
        },
    }


# --- Objects of MagiCompiler's shape ---


class Piece:
    def __init__(self, module, runnable):
        self.graph = module
        self.compiled_graph_for_general_shape = runnable

    def __call__(self, *arguments):
        return self.compiled_graph_for_general_shape(*arguments)


class Serializable:
    def __init__(self, graph_module, optimized_call):
        self.graph_module, self.optimized_call = graph_module, optimized_call

    def __call__(self, *arguments):
        return self.optimized_call(*arguments)


def captured(function, mode):
    def replay(*arguments):
        return function(*arguments)

    replay.__dict__.update(function.__dict__)
    replay.__dict__.pop("_code", None)  # a module gets that only when it first runs
    replay.__qualname__ = f"Athena_CUDAGraph_{mode}_{id(function)}"
    return replay


def standalone(module):
    """This leaves Inductor's list of the modules that it has generated empty."""
    inputs = [torch.ones(3)]
    return torch._inductor.standalone_compile(module, inputs, dynamic_shapes="from_example_inputs")


def import_magi():
    sys.modules["magi_compiler"] = types.ModuleType("magi_compiler")


def run_magi(mode, inner="eager"):
    """The graph is split at its softmax. Returns the code of each part."""
    from torch.fx.passes.split_module import split_module

    codes = {}

    def backend(module, inputs):
        order = {torch.sin: 0, torch.softmax: 1, torch.cos: 2}
        whole = split_module(module, None, lambda node: order[node.target])
        codes.update({name: part.code for name, part in whole.named_children()})
        codes.update(whole=module.code, split=whole.code)
        for name in ("submod_0", "submod_2"):
            part = whole.get_submodule(name)
            piece = Piece(part, standalone(part) if inner == "inductor" else part)
            whole.__dict__[name] = captured(piece, "piecewise") if mode == "PIECEWISE" else piece
        return Serializable(module, captured(whole, "full") if mode == "FULL" else whole)

    def attend(x):
        return torch.cos(torch.softmax(torch.sin(x), 0))

    compiled["attend"] = torch.compile(attend, backend=backend)
    compiled["attend"](torch.ones(3))
    return codes


# --- What another version, or a hostile process, may hold. ---


def spoil(how):
    entries = _debug_get_cache_entry_list(blend.__code__)
    names = [name for name in globals() if re.match("__compiled_fn|__resume_at", name)]
    for manager in (entry.guard_manager for entry in entries):
        if how == "absent":
            manager.kept = manager.root  # the entry points into it
            del manager.root, manager.code_parts, manager.closure_vars, manager.global_scope
        else:
            manager.code_parts = ["\x1b[2J L['\udc80\u202e]\nfunction forged", 7, "L[[[", None]
            manager.kept, manager.root = manager.root, [manager]
            manager.closure_vars = {"\x1b": manager, 3: 4}
    if how == "hostile":
        for name in names:
            globals()[name] = Piece(Layer(), print)
            globals()[name].graph = globals()[name].__wrapped__ = globals()[name]


def compile_from(path):
    """A function that claims to be the first line of this file."""
    scope = {}
    exec(compile("def forged(x): return x + 1", path, "exec"), scope)
    compiled["forged"] = torch.compile(scope["forged"], backend="eager")
    compiled["forged"](torch.ones(1))


def run_as(uid):
    os.setgroups([])
    os.setresgid(uid, uid, uid)
    os.setresuid(uid, uid, uid)


def convert(times):
    for _ in range(times):
        torch.from_dlpack(torch.ones(2).to(torch.float64)).float()


if __name__ == "__main__":
    if sys.argv[1:]:
        run_blend("eager", 3, 4)
    else:
        serve(globals())

"""Exports small models to the directory that it is given, and runs them on ExecuTorch."""

import collections
import statistics
import sys
import time
from pathlib import Path

import numpy
import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.devtools.etdump.serialize import deserialize_from_etdump_flatcc
from executorch.exir import to_edge_transform_and_lower
from executorch.runtime import Runtime

from serving import serve

DIRECTORY = Path(sys.argv[1])


class Mixed(torch.nn.Module):
    """Operators with one output and with several, of several types. Memory is reused among them."""

    def __init__(self):
        super().__init__()
        self.convolution = torch.nn.Conv2d(3, 4, 3)
        self.linear = torch.nn.Linear(4 * 34 * 34, 8)
        self.example = (torch.randn(1, 3, 36, 36),)

    def steps(self, x):
        seen = {"convolution": self.convolution(x)}
        seen["relu"] = torch.relu(seen["convolution"])
        seen["cumsum"] = torch.cumsum(seen["relu"], 1)
        seen["linear"] = self.linear(seen["cumsum"].flatten(1))
        seen["values"], seen["indices"] = seen["linear"].topk(3)
        seen["sin"] = torch.sin(seen["values"])
        seen["sin again"] = torch.sin(seen["sin"])
        seen["greater"] = seen["indices"] > 3
        seen["bfloat16"] = seen["sin again"].to(torch.bfloat16)
        seen["channels last"] = seen["relu"].to(memory_format=torch.channels_last)
        return seen

    def forward(self, x):
        seen = self.steps(x)
        return seen["bfloat16"], seen["greater"], seen["channels last"]


class Branching(torch.nn.Module):
    """Jumps, and the runtime's own operators for sizes, which have no symbols."""

    def __init__(self):
        super().__init__()
        self.example = (torch.ones(4, 4),)
        self.dynamic_shapes = ({0: torch.export.Dim("rows", min=2, max=8)},)

    def forward(self, x):
        chosen = torch.cond(x.sum() > 0, torch.sin, lambda y: y.cos().exp(), (x,))
        return chosen.reshape(x.shape[0] * 2, 2) + 1


class Heavy(torch.nn.Module):
    """Forty operators of about a millisecond."""

    def __init__(self):
        super().__init__()
        self.example = (torch.rand(int(sys.argv[2]) if sys.argv[2:] else 200_000),)

    def forward(self, x):
        for _ in range(20):
            x = x.sin().cos()
        return x


class Varied(torch.nn.Module):
    """Many kinds of XNNPACK's kernels. Some have a name that their type alone does not give."""

    def __init__(self):
        super().__init__()
        self.depthwise = torch.nn.Conv2d(8, 8, 3, padding=1, groups=8)
        self.pointwise = torch.nn.Conv2d(8, 8, 1)
        self.linear = torch.nn.Linear(8, 4)
        self.example = (torch.randn(1, 8, 16, 16),)

    def forward(self, x):
        x = self.pointwise(self.depthwise(x).sigmoid()) * x + x
        x = torch.nn.functional.avg_pool2d(torch.max_pool2d(x, 2), 2, count_include_pad=False)
        return self.linear(x.mean((-1, -2), keepdim=True).flatten(1).cumsum(1).abs()).softmax(-1)


class Twin(torch.nn.Module):
    """The programs of two twins differ only in the operator of their last instruction."""

    def __init__(self, last):
        super().__init__()
        self.last = last
        self.example = (torch.rand(4),)

    def forward(self, x):
        return self.last(x.sin().cos().exp())


KINDS = {
    "mixed": Mixed,
    "delegated": Mixed,
    "branching": Branching,
    "heavy": Heavy,
    "varied": Varied,
    "cos": lambda: Twin(torch.cos),
    "exp": lambda: Twin(torch.exp),
}
models, plans, programs, methods = {}, {}, {}, {}


def name_of(plan, position):
    call = plan.chains[0].instructions[position].instr_args
    if hasattr(call, "delegate_index"):
        return f"delegate/{plan.delegates[call.delegate_index].id}"
    if hasattr(call, "op_index"):
        operator = plan.operators[call.op_index]
        return ".".join(filter(None, [operator.name, operator.overload]))
    return None


def export(kind):
    """Answers with the file, and the name of each instruction."""
    path = DIRECTORY / f"{kind}.pte"
    if kind not in models:
        model = models[kind] = KINDS[kind]().eval()
        shapes = getattr(model, "dynamic_shapes", None)
        program = to_edge_transform_and_lower(
            torch.export.export(model, model.example, dynamic_shapes=shapes),
            partitioner=[XnnpackPartitioner()] * (kind in ("delegated", "varied")),
        ).to_executorch()
        path.write_bytes(program.buffer)
        plans[kind] = program.executorch_program.execution_plan[0]
    count = len(plans[kind].chains[0].instructions)
    return {"file": str(path), "names": [name_of(plans[kind], i) for i in range(count)]}


def load(kind, profiled=0):
    exported = export(kind)
    methods.clear()
    programs.clear()
    programs[kind] = Runtime.get().load_program(exported["file"], enable_etdump=bool(profiled))
    methods[kind] = programs[kind].load_method("forward")
    return exported


def run(kind, times, sign="+"):
    inputs = [x if sign == "+" else -x for x in models[kind].example]
    start = time.monotonic_ns()
    for _ in range(times):
        methods[kind].execute(inputs)
    return time.monotonic_ns() - start


def median_run(kind, times):
    return statistics.median(run(kind, 1) for _ in range(times))


def profile(kind):
    """What ExecuTorch's own profiler has of the runs since the load."""
    path = DIRECTORY / "etdump"
    programs[kind].write_etdump_result_to_file(str(path), str(DIRECTORY / "etdump.bin"))
    calls, total, operators = collections.Counter(), 0, 0
    kernels = collections.Counter()
    for block in deserialize_from_etdump_flatcc(path.read_bytes()).run_data:
        for event in (each.profile_event for each in block.events if each.profile_event):
            ns = event.end_time - event.start_time
            total += ns * (event.name == "Method::execute")
            if event.delegate_debug_id_str:
                kernels["xnnpack/" + event.delegate_debug_id_str.rpartition(" #")[0]] += 1
            if event.name in ("OPERATOR_CALL", "DELEGATE_CALL"):
                calls[name_of(plans[kind], event.instruction_id)] += 1
                operators += ns
    return {"calls": calls, "kernels": kernels, "total_ns": total, "ops_ns": operators}


def eager(kind):
    """Saves what PyTorch itself makes of the example."""
    path = DIRECTORY / "eager.npz"
    with torch.no_grad():
        steps = models[kind].steps(*models[kind].example)
    steps["bfloat16"] = steps["bfloat16"].float()
    numpy.savez(path, **{name: tensor.numpy() for name, tensor in steps.items()})
    return str(path)


torch.manual_seed(0)
serve(globals())

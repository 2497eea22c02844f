"""NVIDIA's own libraries and headers. Without a GPU each call fails at once, and is counted."""

import json
import os
import re
import subprocess
import sysconfig
from pathlib import Path

import pytest

from harness import ROOT, Target, Tracer, compile_workload, execprof, repeated, trace, trace_command

SYNCS = [
    "cudaDeviceSynchronize",
    "cudaStreamSynchronize",
    "cudaStreamSynchronize_ptsz",
    "cudaEventSynchronize",
]


WHEELS = Path(sysconfig.get_path("purelib")) / "nvidia/cu13"
TOOLKIT = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
# The table has entry points that are newer than most Toolkits' headers.
HEADERS = WHEELS / "include"
LIBRARIES = TOOLKIT / "lib64" if (TOOLKIT / "lib64/libcudart_static.a").exists() else WHEELS / "lib"
# The driver comes from make test-driver.
SHARED = [min(LIBRARIES.glob("libcudart.so.*")), *map(Path, os.environ.get("DRIVER", "").split())]


@pytest.fixture(scope="module", params=["libcudart.so.*", "libcudart_static.a"])
def program(request, tmp_path_factory):
    library = min(LIBRARIES.glob(request.param))
    flags = ["-O2", library, f"-Wl,-rpath,{library.parent}", "-pthread", "-ldl", "-lrt", "-lstdc++"]
    return compile_workload("cc", "cuda_calls.c", tmp_path_factory.mktemp("cuda") / "calls", *flags)


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    flags = [ROOT / "user/runtimes/cuda/entry_points.c", f"-I{ROOT}/user", f"-I{ROOT}/bpf"]
    printer = compile_workload("cc", "cuda_table.c", tmp_path_factory.mktemp("cuda") / "t", *flags)
    return json.loads(subprocess.check_output([printer]))


def is_of_runtime(name):
    return name.lstrip("_").startswith("cuda")


def layer_of(table, library):
    return {name for name in table if is_of_runtime(name) == ("cudart" in library.name)}


@pytest.mark.parametrize("library", SHARED, ids=lambda path: path.name)
def test_every_symbol_is_in_the_library_and_is_counted(any_target, table, library):
    listing = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    exported = set(re.findall(r" T (\w+)", listing))
    assert layer_of(table, library) <= exported
    symbols = {name for name in exported if re.sub("_pt(sz|ds)$", "", name) in table}
    any_target.run("load", library)
    _, report = trace(any_target, [], "call_with_zeros", 3, *symbols)
    report.assert_exact()
    assert report.calls() == dict.fromkeys(symbols, 3)
    assert {site["function"] for site in report["sync_sites"]} == {"call_with_zeros"}


def test_every_symbol_is_found_in_a_linked_runtime(program, table):
    with Target(program) as target:
        listed = set(re.findall(r"^cuda +(\w+)", execprof("-p", target.pid, "--list").stdout, re.M))
    assert layer_of(table, Path("libcudart")) <= listed


def prototypes():
    """Each function's parameters, a word each. Where one has had several forms, the oldest."""
    names = ("cuda.h", "cuda_runtime_api.h", "crt/device_functions.h")
    text = "".join((HEADERS / name).read_text() for name in names)
    text = re.sub(r"/\*.*?\*/|__dv\(\w+\)", "", text, flags=re.S)
    return {
        name: [word for word in parameters.split(",") for _ in range(1 + ("dim3" in word))]
        for name, parameters in re.findall(r"CUDA(?:RT)?API\s+(\w+)\s*\((.*?)\)\s*;", text, re.S)
    }


# For each value: what its parameter looks like, and the member that holds it in each structure.
VALUES = {
    "stream": ("CUstream |cudaStream_t ", {"CUlaunch": "hStream", "": "stream"}),
    "subject": ("CUevent |cudaEvent_t |CUcontext |int device", {}),
    "size": (
        "(?i)size$|count$|width$| N$|sharedMem",
        {
            "CUlaunch": "sharedMemBytes",
            "cudaLaunch": "dynamicSmemBytes",
            "BATCH|cuda": "extent.width",
            "": "WidthInBytes",
        },
    ),
    "height": ("(?i)height$", {"BATCH|cuda": "extent.height", "": "Height"}),
    "depth": ("depth$", {"BATCH|cuda": "extent.depth", "": "Depth"}),
    "kind": ("cudaMemcpyKind", {"": "kind"}),
    "from": (None, {"": "srcMemoryType"}),
    "to": (None, {"": "dstMemoryType"}),
    "count": ("count$|numOps$", {}),
    "result": (r"CUfunction \*|CUkernel \*", {}),
    "name": (r"char \*name$", {}),
    "function": (r"CUfunction |\*func$|cudaKernel_t |GraphExec|graphExec", {}),
    "grid": ("gridDimX?$", {"CUlaunch": "gridDimX", "": "gridDim"}),
    "block": ("blockDimX?$", {"CUlaunch": "blockDimX", "": "blockDim"}),
}


def test_every_argument_is_where_the_headers_have_it(table):
    known = prototypes()
    source = "#include <stddef.h>\n#include <cuda.h>\n#include <cuda_runtime_api.h>\n"
    for name, entry in table.items():
        words = [word.strip() for word in known.get(name) or known[name.removesuffix("_v2")]]
        if entry.pop("enqueues") and "stream" not in entry:
            assert not any(re.search(VALUES["stream"][0], word) for word in words), name
        if stride := entry.pop("stride"):
            element = words[entry["size"][0] - 1].partition("*")[0]
            source += f'_Static_assert(sizeof({element}) == {stride}, "{name}");\n'
        for value, (word, offset) in entry.items():
            pattern, members = VALUES[value]
            structure = words[word - 1].partition("*")[0]
            if offset < 0:
                assert re.search(pattern, words[word - 1]), (name, value)
            elif words[word - 1] != "size_t *sizes":
                member = next(members[kind] for kind in members if re.search(kind, structure))
                place = f"offsetof({structure}, {member})"
                source += f'_Static_assert({place} == {offset}, "{name}");\n'
    assert source.count("_Static_assert") > 30
    argv = ["cc", "-fsyntax-only", f"-I{HEADERS}", "-xc", "-"]
    subprocess.run(argv, input=source, text=True, check=True)


def test_each_entry_point_has_a_row_from_the_pid_alone(program):
    with Target(program) as target:
        failures = target.run(25)
        traced_failures, report = trace(target, [], 25)
    assert traced_failures == failures
    report.assert_exact()
    assert report.calls() == {**dict.fromkeys(SYNCS, 25), "cudaMemcpy": 50}
    assert report["methods"] == []
    sites = {(site["function"], site["call"]): site["calls"] for site in report["sync_sites"]}
    assert sites == {("synchronise", name): 25 for name in SYNCS} | {("copy", "cudaMemcpy"): 50}


def test_waits_are_charged_to_every_enclosing_span(program, tmp_path):
    report = trace_command(
        tmp_path, repeated("--native", "main", "synchronise", "copy"), program, 9
    )
    report.assert_exact()
    syncs_ns = sum(report.row(name)["total_ns"] for name in SYNCS)
    copies_ns = report.row("cudaMemcpy")["total_ns"]
    assert report.row("synchronise")["cuda_wait_ns"] == syncs_ns > 0
    assert report.row("copy")["cuda_wait_ns"] == copies_ns > 0
    assert report.row("main")["cuda_wait_ns"] == syncs_ns + copies_ns
    assert report.row("copy")["self_ns"] == report.row("copy")["total_ns"] - copies_ns


def test_an_entry_point_that_is_also_named_has_both_rows(program, tmp_path):
    report = trace_command(tmp_path, ["--native", "cudaMemcpy=copying"], program, 4)
    report.assert_exact()
    assert report.calls()["copying"] == report.calls()["cudaMemcpy"] == 8


def test_two_runtimes_of_which_one_is_static(any_target, tmp_path):
    (tmp_path / "own.c").write_text("int cudaFree(void *); int own(void) { return !cudaFree(0); }")
    flags = ["-shared", "-fPIC", LIBRARIES / "libcudart_static.a", "-pthread", "-ldl", "-lrt"]
    static = compile_workload("cc", tmp_path / "own.c", tmp_path / "libown.so", *flags, "-lstdc++")
    for library in (SHARED[0], static):
        any_target.run("load", library)
    with Tracer(any_target.pid) as tracer:
        any_target.run("call_with_zeros", 3, "own")
        any_target.run("load", SHARED[0])
        any_target.run("call_with_zeros", 4, "cudaFree")
        assert tracer.report().calls() == {"cudaFree": 7}

"""inspect, against what Dynamo reports inside the process."""

import ast
import json
import re
from pathlib import Path

import pytest

from harness import NOBODY, WORKLOADS, Child, Target, as_user, assert_fails, code_of, execprof

SOURCE = WORKLOADS / "compiled.py"


def inspect(target, *arguments, **options):
    result = execprof("inspect", "-p", target.pid, *arguments, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def document(target, *arguments):
    return json.loads(inspect(target, "--format", "json", *arguments))


def walk(functions):
    for function in functions:
        yield function
        yield from walk(function["resumes"])


def entries_of(functions):
    return {entry["id"]: (f, entry) for f in walk(functions) for entry in f["entries"]}


def graphs_of(functions):
    return [graph for _, entry in entries_of(functions).values() for graph in entry["graphs"]]


def test_all_is_as_dynamo_has_it(dynamo, backend):
    dynamo.run("run_blend", backend, 3, 4)
    for gradients in (0, 1):
        dynamo.run("run_layer", backend, gradients)
    pristine, truth = code_of(dynamo.pid, lambda name: "python" in name), dynamo.run("truth")
    found = document(dynamo, "--source")
    assert code_of(dynamo.pid, lambda name: "python" in name) == pristine
    assert (found["target"]["torch"], found["notes"]) == (truth["torch"], [])
    entries = entries_of(found["functions"])
    assert len(entries) == 8 and entries.keys() == truth["entries"].keys()
    for key, (function, entry) in entries.items():
        own = truth["entries"][key]
        assert function["name"] == own["function"]
        checks = [check for group in entry["guards"] for check in group["checks"]]
        assert sorted(checks) == sorted(own["guards"])
        assert [variable["name"] for variable in entry["closure_variables"]] == own["closure"]
        assert [graph["name"] for graph in entry["graphs"]] == own["graphs"]
    failures = [f"{key}: {text}" for key, (_, e) in entries.items() for text in e["failed_guards"]]
    assert len(failures) == 4 and sorted(failures) == sorted(truth["failures"])
    for graph in graphs_of(found["functions"]):
        assert graph["backend"] == backend
        assert graph["fx_code"] and graph["fx_code"] in truth["fx_codes"]
        if backend == "inductor":
            parts = [graph["post_grad_graph"], graph["runnable_graph"]]
            assert parts == truth["inductor"][graph["cache_key"]] and parts[0]
            assert graph["generated_path"] in truth["paths"]
            assert graph["generated_source"] == Path(graph["generated_path"]).read_text()
    assert not any("generated_source" in g for g in graphs_of(document(dynamo)["functions"]))


def test_a_guard_does_not_quote_the_string_that_it_checks(dynamo):
    dynamo.run("exceed_the_limit")  # with the words one and two
    ((_, entry),) = entries_of(document(dynamo)["functions"]).values()
    guards = {group["value"]: group["checks"] for group in entry["guards"]}
    assert guards["L['word']"] == ["L['word'] == '...'"]
    assert "word == '...'" in entry["failed_guards"][0] and "'one'" not in json.dumps(entry)


def test_source_guards_and_resumes(dynamo):
    dynamo.run("run_blend", "eager", 3, 4)
    (blend,) = document(dynamo)["functions"]
    text = SOURCE.read_text()
    (node,) = (n for n in ast.walk(ast.parse(text)) if getattr(n, "name", "") == "blend")
    assert (blend["file"], blend["line"]) == (str(SOURCE), node.lineno)
    assert blend["source"].splitlines() == text.splitlines()[node.lineno - 1 : node.end_lineno]
    assert blend["free_variables"] == ["scale"]

    guards = {group["value"]: group["checks"] for group in blend["entries"][1]["guards"]}
    assert guards["L['scale']"] == ["L['scale'] == 3"]
    assert "size=[None]" in guards["L['x']"][0]
    assert {"G['torch'].sin", "global state"} <= guards.keys()
    assert "expected 3, actual 4" in blend["entries"][0]["failed_guards"][0]

    (after_break,) = blend["resumes"]
    breaks = dynamo.run("truth")["breaks"]
    assert after_break["graph_breaks"] == breaks[:1] and "graph_break()" in breaks[0]
    assert sorted(len(branch["entries"]) for branch in after_break["resumes"]) == [0, 2]
    assert all(branch["graph_breaks"] == breaks[1:2] for branch in after_break["resumes"])


def test_the_tree(dynamo):
    dynamo.run("run_blend", "eager", 3, 4)
    tree = inspect(dynamo)
    for line in (
        rf"function make_blend.<locals>.blend, {SOURCE}:\d+",
        r"    \|         y = torch.sin\(x\) \* scale",
        r"  entry 0/1",
        r"    failed guard: tensor 'x' size mismatch at index 0. expected 3, actual 4",
        r"      L\['scale'\]\n        L\['scale'\] == 3",
        r"    graph __compiled_fn\w+, backend eager\n      FX graph\n        \| def forward.*",
        r"  resume \S+_in_blend_at_\d+, \S+\n    graph break\n      \| .*graph_break.*",
        r"    resume .*",
    ):
        assert re.search(f"^{line}$", tree, re.M), line
    assert "unavailable" not in tree


def test_an_entry_that_was_invalidated(dynamo):
    reasons = dynamo.run("invalidate")
    (function,) = document(dynamo)["functions"]
    assert any(reasons) and {entry["invalidated"] for entry in function["entries"]} == set(reasons)


@pytest.mark.parametrize("mode", ["NONE", "PIECEWISE", "FULL"])
def test_objects_of_magicompilers_shape(dynamo, mode):
    codes = dynamo.run("run_magi", mode)
    (graph,) = graphs_of(document(dynamo)["functions"])
    assert (graph["backend"], graph["cuda_graph_mode"]) == ("MagiCompiler", mode)
    assert graph["fx_code"] == codes.pop("whole")
    assert {part["name"]: part["fx_code"] for part in graph["subgraphs"]} == codes
    assert [part["splitting"] for part in graph["subgraphs"]] == [False, True, False]
    assert f"CUDA graph mode: {mode}" in (tree := inspect(dynamo))
    assert "subgraph submod_1, splitting" in tree


def test_what_cannot_be_read_is_unavailable_and_the_rest_is_shown(dynamo):
    dynamo.run("run_blend", "eager", 3)
    dynamo.run("spoil", "absent")
    (blend,) = document(dynamo)["functions"]
    (entry,) = blend["entries"]
    assert entry["guards"] is entry["closure_variables"] is None
    assert "torch.sin" in entry["graphs"][0]["fx_code"] and blend["resumes"]
    assert "    guards: unavailable\n    closure variables: unavailable\n" in inspect(dynamo)


def test_hostile_text_stays_text_and_cycles_end(torch_python, tmp_path):
    secret = tmp_path / "secret.py"
    secret.write_text("root's own\n")
    with Target(torch_python, SOURCE) as target:
        target.run("run_blend", "eager", 3)
        target.run("compile_from", secret)
        assert "root's own" in inspect(target)
        target.run("spoil", "hostile")
        target.run("run_as", NOBODY)
        tree = inspect(target)
        assert document(target)["functions"][0]["entries"][0]["graphs"][0]["fx_code"] is None
    assert "\\x1b[2J" in tree and all(c.isprintable() or c == "\n" for c in tree)
    assert not re.search("^function forged$", tree, re.M) and "root's own" not in tree


def test_with_nothing_compiled_it_says_why(dynamo, target):
    assert "nothing has been compiled yet" in inspect(dynamo)
    assert "has not imported torch._dynamo" in inspect(target)


@pytest.mark.usefixtures("public_command")
def test_errors(any_target):
    with Child(["sleep", "60"]) as child:
        assert_fails(execprof("inspect", "-p", child.pid), "no CPython")
    result = execprof("inspect", "-p", any_target.pid, prefix=as_user(NOBODY))
    assert_fails(result, "SYS_PTRACE")
    for arguments in ([], ["-p", "1,2"], ["-p", 1, "--format", "csv"], ["-p", 1, "file"]):
        assert_fails(execprof("inspect", *arguments), status=2)
    assert_fails(execprof("-p", 1, "--source"), "inspect", status=2)

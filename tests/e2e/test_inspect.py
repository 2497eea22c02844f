"""inspect, against what Dynamo reports inside the process."""

import ast
import json
import re
import sys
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


def words(*texts):
    return " ".join(filter(None, texts)).replace("#", " ").split()


def assert_tree(ours, own):
    value, guards, children = own
    assert ours["value"] == value
    assert [(g["kind"], words(g["check"], g["code"], g["place"])) for g in ours["guards"]] == [
        (kind, words(text)) for kind, text in guards
    ]
    for pair in zip(ours["children"], children, strict=True):
        assert_tree(*pair)


def guards_of(tree):
    return tree["guards"] + [guard for child in tree["children"] for guard in guards_of(child)]


def shapes_in(readable):
    """The sizes are worked out, since SymPy prints the terms of a sum in an order of its own."""
    symbols = {name: 100 + int(name[1:]) for name in re.findall(r"\bs\d+\b", readable)}
    found = re.findall(r'(\w+): "(\w+)[\[(](.*?)[\])]"', readable)
    shapes = [(name, kind, eval(f"[{sizes}]", symbols)) for name, kind, sizes in found]
    # AOTAutograd's cache renames the parameters in the code, and not in the graph.
    parameters = re.search("def forward.*", readable)[0].count(': "')
    return [shape[1:] for shape in shapes[:parameters]] + shapes[parameters:]


def assert_readable(graph, truth):
    own = truth["readable"][graph["fx_code"]]
    assert shapes_in(graph["readable"]) == shapes_in(own) != []
    assert re.findall("# File: .*", graph["readable"]) == re.findall("# File: .*", own) != []


def test_all_is_as_dynamo_has_it(dynamo, backend):
    dynamo.run("run_blend", backend, 3, 4)
    for gradients in (0, 1):
        dynamo.run("run_layer", backend, gradients)
    pristine, truth = code_of(dynamo.pid, lambda name: "python" in name), dynamo.run("truth")
    found = document(dynamo, "--source", "--strings")
    assert code_of(dynamo.pid, lambda name: "python" in name) == pristine
    assert (found["target"]["torch"], found["notes"]) == (truth["torch"], [])
    entries = entries_of(found["functions"])
    assert len(entries) == 8 and entries.keys() == truth["entries"].keys()
    for key, (function, entry) in entries.items():
        own = truth["entries"][key]
        assert function["name"] == own["function"]
        checks = [check for group in entry["guards"] for check in group["checks"]]
        assert sorted(checks) == sorted(own["guards"])
        assert_tree(entry["guard_tree"], own["tree"])
        assert [variable["name"] for variable in entry["closure_variables"]] == own["closure"]
        assert [graph["name"] for graph in entry["graphs"]] == own["graphs"]
    failures = [f"{key}: {text}" for key, (_, e) in entries.items() for text in e["failed_guards"]]
    assert len(failures) == 4 and sorted(failures) == sorted(truth["failures"])
    for graph in graphs_of(found["functions"]):
        assert graph["backend"] == backend
        assert graph["fx_code"] and graph["fx_code"] in truth["fx_codes"]
        assert_readable(graph, truth)
        if backend == "inductor":
            parts = [graph["post_grad_graph"], graph["runnable_graph"]]
            assert parts == truth["inductor"][graph["cache_key"]] and parts[0]
            assert graph["generated_path"] in truth["paths"]
            assert graph["generated_source"] == Path(graph["generated_path"]).read_text()
    assert not any("generated_source" in g for g in graphs_of(document(dynamo)["functions"]))


def test_symbolic_shapes_and_the_guards_of_a_dict(dynamo):
    dynamo.run("run_shapes")
    truth = dynamo.run("truth")
    ((key, (_, entry)),) = entries_of(document(dynamo, "--strings")["functions"]).items()
    assert_tree(entry["guard_tree"], truth["entries"][key]["tree"])
    checks = [guard["check"] for guard in guards_of(entry["guard_tree"])]
    assert any("'second'" in check for check in checks) and any("<=" in check for check in checks)
    assert_readable(entry["graphs"][0], truth)
    assert '"b8[2, 2, 2, 2, 2, 2]"' in entry["graphs"][0]["readable"]


def test_decompiled_code_does_what_the_original_does(dynamo, torch_python, tmp_path):
    dynamo.run("break_graphs")
    entries = entries_of(document(dynamo, "--strings")["functions"])
    texts = {key: entry["decompiled"] for key, (f, entry) in entries.items()}
    for key, (function, _) in entries.items():
        if "loops" in function["name"] and texts[key].startswith("# Not decompiled"):
            del texts[key]
    assert len(texts) > 30 and all(text.startswith("def ") for text in texts.values())
    assert any(" for " in text for text in texts.values())
    assert any(" except " in text for text in texts.values())
    (tmp_path / "texts.json").write_text(json.dumps(texts))
    results = dynamo.run("run_decompiled", tmp_path / "texts.json")
    assert results.keys() == texts.keys()
    assert sum(bool(result["original"]) for result in results.values()) > 30
    compared = 0
    for key, result in results.items():
        assert result["ours"] == result["original"], texts[key]
        if result.get("depyf") == result["original"]:
            called = r"__(?:compiled_fn|resume_at)\w+"
            theirs = set(re.findall(called, result["depyf_text"]))
            assert set(re.findall(called, texts[key])) == theirs
            compared += 1
    assert compared > 15 or torch_python != sys.executable or sys.version_info >= (3, 13)


def test_dynamos_packing_of_the_stack_is_left_out(dynamo):
    dynamo.run("run_blend", "eager", 3)
    (blend,) = document(dynamo)["functions"]
    (after_break,) = blend["resumes"]
    *_, test, first, second = after_break["entries"][0]["decompiled"].splitlines()
    assert test == "    if graph_out_0[0]:"
    for line in (first, second):
        assert re.fullmatch(r" +return .*resume.*\(\[\], \[\], (offset, )?y\)", line)


def test_the_programs_strings_are_shown_only_if_asked_for(dynamo):
    dynamo.run("fold_strings")
    secrets = "red fox|hunter2"
    for arguments in (["*"], ["--format", "json"]):
        assert not re.search(secrets, inspect(dynamo, *arguments), re.I)
    assert "'label', '...', '...')" in (tree := inspect(dynamo, "label"))
    assert "closure: key = '...'" in tree
    assert "'label', 'A RED FOX', 'Hunter2')" in (tree := inspect(dynamo, "label", "--strings"))
    assert "closure: key = 'hunter2'" in tree and "== 'a red fox'" in tree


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
    assert blend["closures"] == [[{"name": "scale", "type": "int", "value": "3"}]]
    tree = blend["entries"][0]["guard_tree"]
    (guard,) = (g for g in guards_of(tree) if g["check"] == "L['scale'] == 3")
    assert (guard["kind"], guard["code"]) == ("EQUALS_MATCH", "y = torch.sin(x) * scale")
    assert guard["place"].endswith(f"compiled.py:{node.lineno + 1} in blend")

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
    arms = {len(arm["entries"]): arm for arm in after_break["resumes"]}
    for resume, first in ((after_break, "if y.sum()"), (arms[2], "y = y +"), (arms[0], "return")):
        assert resume["source"].lstrip().startswith(first)
        lines = text.splitlines()[resume["resume_line"] - 1 : node.end_lineno]
        assert resume["source"].splitlines() == lines


def test_the_summary_and_selection_by_name(dynamo):
    dynamo.run("run_blend", "eager", 3, 4)
    dynamo.run("run_layer", "eager", 0)
    _, blend, layer, hint = inspect(dynamo).split("\n\n")
    assert re.fullmatch(
        rf"make_blend.<locals>.blend, {SOURCE}:\d+\n"
        r"  6 entries, 6 graphs, 2 graph breaks, 3 recompiles; backend eager\n"
        r"  break at line \d+: .*graph_break.*\n"
        r"  break at line \d+: a branch on a tensor's value\n"
        r"  recompile: tensor 'x' size mismatch at index 0. expected 3, actual 4\n"
        r"  recompile: tensor 'y' size mismatch .* \(2 times\)",
        blend,
    )
    assert layer.endswith("\n  1 entry, 1 graph, 0 graph breaks, 0 recompiles; backend eager")
    assert "name" in hint

    def selected(name):
        return [function["name"] for function in document(dynamo, name)["functions"]]

    assert selected("forward") == selected("Layer.forward") == selected("L*") == ["Layer.forward"]
    assert selected("*") == ["make_blend.<locals>.blend", "Layer.forward"]
    assert len(selected("torch_dynamo_resume_in_blend_at_*")) == 1
    assert layer in (tree := inspect(dynamo, "forward")) and "blend" not in tree
    assert inspect(dynamo, "--source") == inspect(dynamo, "*")
    assert_fails(execprof("inspect", "-p", dynamo.pid, "ward"), "no function named ward")


def test_the_tree(dynamo):
    dynamo.run("run_blend", "eager", 3, 4)
    tree = inspect(dynamo, "blend")
    for line in (
        rf"function make_blend.<locals>.blend, {SOURCE}:\d+",
        r"    \|         y = torch.sin\(x\) \* scale",
        r"  entry 0/1",
        r"    failed guard: tensor 'x' size mismatch at index 0. expected 3, actual 4",
        r"      L\['scale'\]\n        EQUALS_MATCH: L\['scale'\] == 3\n          from .*: y = .*",
        r"  closure: scale = 3",
        r"    decompiled\n      \| def blend\(x, offset\):",
        r"    source from line \d+\n      \|         if y.sum\(\) > 0:",
        r"    graph __compiled_fn\w+, backend eager\n      FX graph\n        \| def forward.*",
        r"  resume \S+_in_blend_at_\d+, \S+(\n    called as: \w+)?",
        r"    graph break\n      \| .*graph_break.*",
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
    assert words(re.sub(': "[^"]*"| : torch.Tensor', "", graph["split_graph"])) == words(
        codes.pop("split").replace(" : torch.Tensor", "")
    )
    assert {part["name"]: part["fx_code"] for part in graph["subgraphs"]} == codes
    assert [part["splitting"] for part in graph["subgraphs"]] == [False, True, False]
    assert f"CUDA graph mode: {mode}" in (tree := inspect(dynamo, "attend"))
    assert "subgraph submod_1, splitting" in tree and "split graph\n" in tree


def test_the_generated_source_of_a_subgraph(dynamo, backend):
    dynamo.run("run_magi", "NONE", backend)
    (graph,) = graphs_of(document(dynamo, "--source")["functions"])
    generated = [part for part in graph["subgraphs"] if "generated_path" in part]
    assert len(generated) == (2 if backend == "inductor" else 0)
    for part in generated:
        assert part["generated_source"] == Path(part["generated_path"]).read_text()


def test_what_cannot_be_read_is_unavailable_and_the_rest_is_shown(dynamo):
    dynamo.run("run_blend", "eager", 3)
    dynamo.run("spoil", "absent")
    (blend,) = document(dynamo)["functions"]
    (entry,) = blend["entries"]
    assert entry["guards"] is entry["guard_tree"] is entry["closure_variables"] is None
    assert "torch.sin" in entry["graphs"][0]["fx_code"] and blend["resumes"]
    assert "    guards: unavailable\n" in inspect(dynamo, "blend")


def test_hostile_text_stays_text_and_cycles_end(torch_python, tmp_path):
    secret = tmp_path / "secret.py"
    secret.write_text("pass\n")
    with Target(torch_python, SOURCE) as target:
        target.run("run_blend", "eager", 3)
        target.run("compile_from", secret)
        secret.write_text("root's own\n")  # only now, so that Dynamo has no copy
        assert "root's own" in inspect(target, "*")
        target.run("spoil", "hostile")
        target.run("run_as", NOBODY)
        tree = inspect(target, "*")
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
    for arguments in ([], ["-p", "1,2"], ["-p", 1, "--format", "csv"], ["-p", 1, "a", "b"], ["1"]):
        assert_fails(execprof("inspect", *arguments), status=2)
    assert_fails(execprof("-p", 1, "--source"), "inspect", status=2)

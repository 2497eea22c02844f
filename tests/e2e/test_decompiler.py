"""inspect's decompiler against each interpreter. test_inspect.py tries it on Dynamo's code."""

import json
import os
import re

import pytest

from harness import WORKLOADS, Target, execprof

COUNT = 150


@pytest.fixture
def listing(python):
    with Target(python, "-W", "ignore", WORKLOADS / "compiled_stand_in.py") as started:
        yield started


def decompile(target):
    result = execprof("inspect", "-p", target.pid, "--format", "json", "--strings")
    assert (result.returncode, result.stderr) == (0, "")
    functions = json.loads(result.stdout)["functions"]
    return [(each["name"], each["entries"][0]["decompiled"]) for each in functions]


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 1))))
def test_random_functions_do_the_same_in_the_same_order(listing, python, seed, tmp_path):
    sources, texts = listing.run("make_random", seed, COUNT), dict(decompile(listing))
    assert texts.keys() == sources.keys()
    if not 11 <= python.minor <= 14:
        assert all(text.startswith("# Not decompiled, because") for text in texts.values())
        return
    refusals = [text.splitlines()[0] for text in texts.values() if text.startswith("#")]
    assert len(refusals) < COUNT / 10, refusals
    texts = {name: text for name, text in texts.items() if not text.startswith("#")}
    (tmp_path / "texts.json").write_text(json.dumps(texts))
    results = listing.run("run_both", tmp_path / "texts.json")
    for name, text in texts.items():
        assert results[name][1] == results[name][0], f"{sources[name]}\n{text}"


def test_a_loop_gets_a_disassembly_that_says_so(listing):
    own = listing.run("make_loop")
    ((_, text),) = decompile(listing)
    heading, *lines = text.splitlines()
    assert re.fullmatch(r"# Not decompiled, because .*\. This is its disassembly\.", heading)
    found = [re.fullmatch(r"# +(\d+) (\w+) +\d+(?: \(to (\d+)\)| \(.*\))?", line) for line in lines]
    assert [[int(each[1]), each[2], each[3] and int(each[3])] for each in found] == own
    assert all(f"({operand})" in text for operand in ("print", "real", "1.5", "b"))


def test_damaged_code_gives_some_text(listing):
    listing.run("make_random", 0, COUNT)
    listing.run("make_damaged", 0)
    texts = [text for _, text in decompile(listing)]
    assert len(texts) == 2 * COUNT + 1
    assert all(text.startswith(("def ", "# Not decompiled")) for text in texts)

"""The shipped preset on llama.cpp itself, with a small model of random weights."""

import os
import re
import subprocess
import sys

from harness import ROOT, WORKLOADS, Report, execprof

PRESET = ROOT / "examples/presets/llama.cpp.preset"
SIMPLE = f"{os.environ['LLAMA_PREFIX']}/bin/llama-simple"


def test_the_rows_match_its_own_figures(tmp_path):
    model, saved = tmp_path / "random.gguf", tmp_path / "report.json"
    env = os.environ | {"PYTHONPATH": os.environ["GGUF_PATH"]}
    subprocess.run([sys.executable, WORKLOADS / "random_llama.py", model], env=env, check=True)
    command = SIMPLE, "-m", model, "-n", 24, "Hello"
    result = execprof(
        "--preset", PRESET, "--format", "json", "-o", saved, "--", *command, errors="replace"
    )
    assert result.returncode == 0, result.stderr
    tokens = int(re.search(r"decoded (\d+) tokens", result.stderr)[1])
    own_ms = sum(map(float, re.findall(r"eval time = +(\S+) ms", result.stderr)))

    report = Report.load(saved)
    report.assert_exact()
    calls = report.calls("llama.cpp")
    assert calls["decode"] == calls["compute"] == report["summary"]["requests"] == tokens == 24
    assert report.row("sample")["calls"] == tokens and report["notes"] == []
    assert report["summary"]["ops_ns"] == report.row("compute")["total_ns"] < own_ms * 1e6
    assert 0 < report["summary"]["framework_tax"] < 1

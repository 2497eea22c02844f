"""Random programs, against their own logs."""

import pytest

from harness import WORKLOADS, Target, trace

pytestmark = pytest.mark.usefixtures("engine")


@pytest.mark.parametrize("seed", range(4))
def test_random_call_trees(python, seed):
    with Target(python, WORKLOADS / "call_trees.py") as target:
        truth, report = trace(target, ["--py", "generated:f*"], "run", seed)
    report.assert_exact()
    assert report["health"]["incomplete_calls"] == 0
    assert report.calls() == {name: row["calls"] for name, row in truth.items()}
    assert sum(report.calls().values()) > 200
    for name, row in truth.items():
        assert row["inside"] <= report.row(name)["total_ns"] <= row["outside"], name
    assert sum(row["self_ns"] for row in report.rows) == report["summary"]["total_ns"]

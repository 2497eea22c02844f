"""The default options on random programs, against the programs' own counts."""

import os

import pytest

from harness import WORKLOADS, Target, trace

# A method's row may say that it is short. No other may.
METHODS = [
    "encode_prompt",
    "prepare_latents",
    "retrieve_timesteps",
    "scheduler.set_timesteps",
    "scheduler.step",
]


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", "6"))))
def test_components_and_modules_are_exact(python, seed):
    with Target(python, WORKLOADS / "random_program.py") as target:
        made, report = trace(target, [], "run", 100 * python.minor + seed, 80)
    stages = {
        pipeline or None: {
            name: calls
            for name, calls in rows.items()
            if name in [*METHODS, "E2E execute"] or name.startswith("component/")
        }
        for pipeline, rows in made.items()
    }
    report.assert_truthful(stages, may_be_marked=METHODS)
    for pipeline, rows in made.items():
        modules = {name: rows[name] for name in rows.keys() - stages[pipeline or None].keys()}
        assert report.module_calls(pipeline or None) == modules
    assert {row["coverage"] for row in report["modules"]} == {"exact"}

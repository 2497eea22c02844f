"""The preset for ComfyUI, on a look-alike, since no registry has the program."""

from harness import WORKLOADS, Target, trace


def test_prompts_nodes_steps_and_loads_from_the_pid_alone(python):
    with Target(python, WORKLOADS / "node_graph.py") as server:
        made, report = trace(server, [], "queue", 3)
    assert report.calls("comfyui") == made and made["node/KSampler"] == 6
    nodes = [row for row in report["components"] if row["calls"]]
    assert report["summary"]["ops_ns"] == sum(row["total_ns"] for row in nodes)
    assert report["slowest"][0]["shape"] == "5"
    report.assert_exact()

"""sentence-transformers and ONNX Runtime, from the PID alone."""

import os
import sys

import pytest

from harness import WORKLOADS, Target, Tracer, execprof, trace

CACHED = "session/Xenova--all-MiniLM-L6-v2/model.onnx"


@pytest.fixture(scope="module")
def server():
    env = os.environ | {"PYTHONPATH": os.environ["EMBEDDINGS_PATH"], "OMP_NUM_THREADS": "1"}
    with Target(sys.executable, WORKLOADS / "embedding.py", env=env) as started:
        yield started


def test_each_session_goes_by_its_model(server, engine, tmp_path):
    (link := tmp_path / "model.onnx").symlink_to(server.run("open_session", "cached"))
    with Tracer(server.pid) as tracer:
        own_ns = server.run("run", "cached", 20) + server.run("run", "cached", 5, 1)
        server.run("open_session", "later", link)
        server.run("run", "later", 3)
        report = tracer.report()
    assert report.calls() == {CACHED: 25, f"session/{tmp_path.name}/model.onnx": 3}
    assert len(report["components"]) == 2 and report["health"]["engine"] == engine
    assert 0.9 * own_ns < report.row(CACHED)["total_ns"] < own_ns
    report.assert_exact()


@pytest.mark.parametrize(
    ("kind", "request_"), [("SentenceTransformer", "encode"), ("CrossEncoder", "predict")]
)
def test_requests_batches_and_sizes(server, engine, kind, request_):
    server.run("embed", kind, 1)
    own, report = trace(server, [], "embed", kind, *[2] * 12, 200)
    assert own["batches"] == 12 + 25
    rows = ["tokenize", "component/model"] + ["component/activation_fn"] * (kind == "CrossEncoder")
    each_batch = dict.fromkeys(rows, own["batches"])
    assert report.calls(kind) == {request_: 13} | each_batch
    assert report["summary"]["total_ns"] == pytest.approx(own["outside"], rel=0.05)
    assert report["slowest"][0]["shape"] == "200" and "secret" not in str(report)
    assert report["health"]["engine"] == engine
    report.assert_exact()


def test_doctor_names_the_framework(server):
    server.run("embed", "SentenceTransformer", 1)
    assert "sentence-transformers, with" in execprof("doctor", "-p", server.pid).stdout

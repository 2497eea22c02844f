"""sentence-transformers and ONNX Runtime, on models from Hugging Face, with their own counts."""

import collections
import functools
import importlib

import numpy as np
from huggingface_hub import hf_hub_download

from serving import Clocks, serve

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
clocks = Clocks()
made = collections.Counter()
sessions = {}


@functools.cache
def model_of(kind):
    package = importlib.import_module("sentence_transformers")
    model = getattr(package, kind)(RERANKER if kind == "CrossEncoder" else EMBEDDER, device="cpu")
    model[0].register_forward_hook(lambda *_: made.update(["batches"]))
    return model


def embed(kind, *counts):
    """A request of so many texts, for each count."""
    model = model_of(kind)
    made.clear()
    clocks.clear()
    for count in counts:
        with clocks.reading("request", "outside"):
            if kind == "CrossEncoder":
                model.predict([("a secret", "an answer")] * count, batch_size=8)
            else:
                model.encode(["a secret"] * count, batch_size=8)
    return {**made, **clocks["request"]}


def open_session(name, path=None):
    """From the file, or else from Hugging Face's cache."""
    onnxruntime = importlib.import_module("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    path = path or hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    sessions[name] = onnxruntime.InferenceSession(path, options)
    return path


def run(name, times, binds=0):
    session = sessions[name]
    feed = {each.name: np.ones((1, 64), np.int64) for each in session.get_inputs()}
    binding = session.io_binding()
    binding.bind_output(session.get_outputs()[0].name)
    for item in feed.items():
        binding.bind_cpu_input(*item)
    clocks.clear()
    for _ in range(times):
        with clocks.reading("run", "outside"):
            session.run_with_iobinding(binding) if binds else session.run(None, feed)
    return clocks["run"]["outside"]


serve(globals())

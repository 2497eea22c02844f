"""Published models behind FastAPI and uvicorn, as users serve them, with their own clocks."""

import functools
import json
import socket
import threading
import time
import urllib.request

import fastapi
import numpy as np
import torch
import transformers
import uvicorn

from serving import Clocks, serve

CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"
app = fastapi.FastAPI()
clocks = Clocks()


@functools.cache
def load(name):
    kind = transformers.AutoModelForCausalLM if name == CHAT else transformers.AutoModelForSeq2SeqLM
    model = kind.from_pretrained(name, dtype=torch.float32)
    return model, transformers.AutoTokenizer.from_pretrained(name)


class Streamer(transformers.TextIteratorStreamer):
    """Notes when each token came. The first that it is given is the prompt."""

    def __init__(self, tokenizer):
        super().__init__(tokenizer, skip_prompt=True)
        self.times = []

    def put(self, value):
        self.times.append(time.monotonic_ns())
        super().put(value)


@app.post("/")
def complete(request: dict):
    model, tokenizer = load(request["model"])
    text = request["text"]
    if tokenizer.chat_template:
        messages = [{"role": "user", "content": text}]
        text = tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
    inputs, streamer, starts = tokenizer(text, return_tensors="pt"), Streamer(tokenizer), []

    def generate():
        starts.append(time.monotonic_ns())
        model.generate(**inputs, streamer=streamer, min_new_tokens=8, max_new_tokens=8)

    (thread := threading.Thread(target=generate)).start()
    list(streamer)
    thread.join()
    return {
        "prompt_tokens": inputs["input_ids"].numel(),
        "output_tokens": len(streamer.times) - 1,
        "first_token": streamer.times[1] - starts[0],
        "between_tokens": streamer.times[-1] - streamer.times[1],
    }


def ask(model, *lengths):
    """The sums of the server's answers, to prompts of so many words."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    answers = []
    for words in lengths:
        body = json.dumps({"model": model, "text": "marmalade " * words}).encode()
        request = urllib.request.Request(address, body, {"Content-Type": "application/json"})
        with direct.open(request) as response:
            answers.append(json.load(response))
    return {key: sum(answer[key] for answer in answers) for key in answers[0]}


def clock(module, name):
    def begin(*_):
        clocks[name]["ns"] -= time.monotonic_ns()

    def end(*_):
        clocks[name]["ns"] += time.monotonic_ns()
        clocks[name]["calls"] += 1

    module.register_forward_pre_hook(begin)
    module.register_forward_hook(end)


@functools.cache
def transcriber():
    pipeline = transformers.pipeline("automatic-speech-recognition", "openai/whisper-tiny")
    clock(pipeline.model, "component/model")
    clock(pipeline.model.get_encoder(), "component/encoder")
    return pipeline


def transcribe(times):
    pipeline, tone = transcriber(), np.sin(np.arange(32000, dtype=np.float32) / 10)
    options = {"max_new_tokens": 5, "num_beams": 1, "language": "en"}
    clocks.clear()
    for _ in range(times):
        with clocks.reading("pipeline", "ns"):
            pipeline(tone, generate_kwargs=options)
    return clocks


listener = socket.create_server(("127.0.0.1", 0))
address = f"http://127.0.0.1:{listener.getsockname()[1]}/"
server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
threading.Thread(target=server.run, args=([listener],), daemon=True).start()
serve(globals())

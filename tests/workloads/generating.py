"""transformers' generate() on small models of random weights, which count their own calls."""

import collections
import gc
import itertools
import threading
import time

import tokenizers
import torch
import transformers

from serving import pause, serve

SMALL = {"vocab_size": 64, "eos_token_id": None, "bos_token_id": 0, "pad_token_id": 0}
LAYERS = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
LLAMA = transformers.LlamaConfig(**SMALL, **LAYERS, intermediate_size=64)


class Chatty(transformers.LlamaForCausalLM):
    """A model that is defined outside the package, with a generate() of its own."""

    def generate(self, inputs, **options):
        return super().generate(inputs, **options)


MAKERS = {
    "gpt2": lambda: transformers.GPT2LMHeadModel(transformers.GPT2Config(**SMALL, **LAYERS)),
    "llama": lambda: transformers.LlamaForCausalLM(LLAMA),
    "own": lambda: Chatty(LLAMA),
    "t5": lambda: transformers.T5ForConditionalGeneration(
        transformers.T5Config(
            **SMALL, d_model=32, d_ff=32, d_kv=8, num_layers=1, decoder_start_token_id=0
        )
    ),
    "whisper": lambda: transformers.WhisperForConditionalGeneration(
        transformers.WhisperConfig(
            **SMALL,
            **dict.fromkeys(["encoder_attention_heads", "decoder_attention_heads"], 2),
            d_model=32,
            max_source_positions=50,
            decoder_start_token_id=1,
            begin_suppress_tokens=None,
        )
    ),
}


class Counting(transformers.PreTrainedTokenizerFast):
    decodes = 0

    def _decode(self, *arguments, **options):
        Counting.decodes += 1
        return super()._decode(*arguments, **options)


words = tokenizers.Tokenizer(tokenizers.models.WordLevel({f"w{n}": n for n in range(64)}, "w1"))
words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
tokenizer = Counting(tokenizer_object=words, pad_token="w0")
tokenizer.chat_template = "{% for message in messages %}{{ message.content }} {% endfor %}"
models = {}


def load(name):
    """One model at a time, as most servers have."""
    if name not in models:
        models.clear()
        gc.collect()
        models[name] = MAKERS[name]().eval()
    return type(models[name]).__name__


class Clock(transformers.generation.BaseStreamer):
    """When each token came. The first that a streamer is given is the prompt."""

    def __init__(self):
        self.times = []

    def put(self, value):
        self.times.append(time.monotonic_ns())

    def end(self):
        pass


def generate(name, times, tokens, batch=1, beams=1, step_ms=0):
    load(name)
    model, forwards, encodings = models[name], [], []

    def slow_down(*_):
        forwards.append(1)
        time.sleep(step_ms / 1000)

    hooks = [model.lm_head.register_forward_hook(slow_down)] if name != "whisper" else []
    hooks = hooks or [model.proj_out.register_forward_hook(slow_down)]
    if model.config.is_encoder_decoder:
        hooks.append(model.get_encoder().register_forward_hook(lambda *_: encodings.append(1)))
    shape = (batch, 80, 100) if name == "whisper" else (batch, 7)
    prompt = torch.ones(shape, dtype=torch.float if name == "whisper" else torch.long)
    own = collections.Counter()
    if step_ms:
        now = time.monotonic_ns
        hooks.append(model.register_forward_pre_hook(lambda *_: own.subtract(model_ns=now())))
        hooks.append(model.register_forward_hook(lambda *_: own.update(model_ns=now())))
    for _ in range(times):
        clock, start = Clock() if step_ms else None, time.monotonic_ns()
        model.generate(prompt, max_new_tokens=tokens, num_beams=beams, streamer=clock)
        own["ns"] += time.monotonic_ns() - start
        if clock:
            own["first_ns"] += clock.times[1] - start
            own["between_ns"] += sum(b - a for a, b in itertools.pairwise(clock.times[1:]))
    for hook in hooks:
        hook.remove()
    return dict(own) | {"forwards": len(forwards), "encodings": len(encodings)}


def chat(*lengths):
    """As a server does: a template, a thread for each request, and a streamer that decodes."""
    Counting.decodes = 0
    for length in lengths:
        messages = [{"role": "user", "content": "w2 " * length}]
        text = tokenizer.apply_chat_template(messages, tokenize=False)
        inputs = tokenizer(text, return_tensors="pt", return_token_type_ids=False)
        streamer = transformers.TextIteratorStreamer(tokenizer, skip_prompt=True)
        options = {**inputs, "streamer": streamer, "max_new_tokens": 5, "do_sample": True}
        (thread := threading.Thread(target=models["llama"].generate, kwargs=options)).start()
        list(streamer)
        thread.join()
    return Counting.decodes


def through_a_pipeline(times):
    pipeline = transformers.pipeline("text-generation", models["llama"], tokenizer=tokenizer)
    Counting.decodes = 0
    for _ in range(times):
        pipeline("w2 w3 w4", max_new_tokens=4, do_sample=False)
    return Counting.decodes


def assisted(tokens):
    prompt, model = torch.ones(1, 7, dtype=torch.long), models["llama"]
    options = {"max_new_tokens": tokens, "prompt_lookup_num_tokens": 3, "eos_token_id": 63}
    return model.generate(prompt, **options).shape[1] - 7


def interrupted(before, after):
    """Pauses in the step that follows so many tokens. A whole request comes next."""
    model, steps = models["llama"], itertools.count()

    def wait(*_):
        if next(steps) == before:
            pause()

    with model.lm_head.register_forward_hook(wait):
        generate("llama", 2, before + after)


def compiled(times, tokens):
    """With a static cache, as the documentation of transformers has it."""
    if "compiled" not in models:
        model = models["compiled"] = MAKERS["llama"]().eval()
        model.generation_config.cache_implementation = "static"
        model.forward = torch.compile(model.forward, backend="eager")
    for _ in range(times):
        models["compiled"].generate(torch.ones(1, 7, dtype=torch.long), max_new_tokens=tokens)


def score(times):
    for _ in range(times):
        models["llama"](torch.ones(1, 7, dtype=torch.long))


serve(globals())

"""transformers' generate() on small models of random weights, which count their own calls."""

import time

import torch
import transformers

from serving import serve

SMALL = {"vocab_size": 64, "eos_token_id": None, "bos_token_id": 0, "pad_token_id": 0}
LAYERS = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
models = {
    "gpt2": transformers.GPT2LMHeadModel(transformers.GPT2Config(**SMALL, **LAYERS)),
    "llama": transformers.LlamaForCausalLM(
        transformers.LlamaConfig(**SMALL, **LAYERS, intermediate_size=64)
    ),
}


def generate(name, times, tokens):
    model, forwards = models[name].eval(), []
    hook = model.register_forward_hook(lambda *_: forwards.append(1))
    start = time.monotonic_ns()
    for _ in range(times):
        model.generate(torch.ones(1, 4, dtype=torch.long), max_new_tokens=tokens)
    hook.remove()
    return {"forwards": len(forwards), "ns": time.monotonic_ns() - start}


serve(globals())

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
    "whisper": transformers.WhisperForConditionalGeneration(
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


def generate(name, times, tokens):
    model, forwards = models[name].eval(), []
    hook = model.register_forward_hook(lambda *_: forwards.append(1))
    encodings = []
    if name == "whisper":
        model.get_encoder().register_forward_hook(lambda *_: encodings.append(1))
    prompt = torch.ones(1, 80, 100) if name == "whisper" else torch.ones(1, 4, dtype=torch.long)
    start = time.monotonic_ns()
    for _ in range(times):
        model.generate(prompt, max_new_tokens=tokens)
    hook.remove()
    return {
        "forwards": len(forwards),
        "encodings": len(encodings),
        "ns": time.monotonic_ns() - start,
    }


serve(globals())

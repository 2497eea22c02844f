"""Writes a model of Llama's architecture, with random weights and bytes for tokens.

Usage: random_llama.py FILE [smollm2]. It is tiny, or has the shape of SmolLM2-135M in 8 bits.
At a temperature of 0 it writes only letters, and so never ends.
"""

import string
import sys

import gguf
import numpy

IS_LARGE = sys.argv[2:] == ["smollm2"]
WIDTH, HIDDEN, LAYERS, HEADS, KV_HEADS = (576, 1536, 30, 9, 3) if IS_LARGE else (128, 256, 2, 4, 4)
SPECIAL = [b"<unk>", b"<s>", b"</s>"]
UNUSED = [b"<unused%d>" % number for number in range(49152 - 259 if IS_LARGE else 0)]
TOKENS = SPECIAL + [b"<0x%02X>" % byte for byte in range(256)] + UNUSED
LETTERS = [len(SPECIAL) + ord(letter) for letter in string.ascii_letters]

writer = gguf.GGUFWriter(sys.argv[1], "llama")
writer.add_context_length(2048)
writer.add_embedding_length(WIDTH)
writer.add_feed_forward_length(HIDDEN)
writer.add_block_count(LAYERS)
writer.add_head_count(HEADS)
writer.add_head_count_kv(KV_HEADS)
writer.add_layer_norm_rms_eps(1e-5)
writer.add_tokenizer_model("llama")
writer.add_token_list(TOKENS)
writer.add_token_scores([0.0] * len(TOKENS))
writer.add_token_types(
    [gguf.TokenType.CONTROL] * len(SPECIAL)
    + [gguf.TokenType.BYTE] * 256
    + [gguf.TokenType.UNUSED] * len(UNUSED)
)

shapes = dict.fromkeys(["token_embd", "output"], (len(TOKENS), WIDTH)) | {"output_norm": WIDTH}
block = dict.fromkeys(["attn_q", "attn_output"], (WIDTH, WIDTH))
block |= dict.fromkeys(["attn_k", "attn_v"], (WIDTH // HEADS * KV_HEADS, WIDTH))
block |= dict.fromkeys(["ffn_gate", "ffn_up"], (HIDDEN, WIDTH)) | {"ffn_down": (WIDTH, HIDDEN)}
block |= dict.fromkeys(["attn_norm", "ffn_norm"], WIDTH)
shapes |= {f"blk.{layer}.{name}": block[name] for layer in range(LAYERS) for name in block}
random = numpy.random.default_rng(0)
for name, shape in shapes.items():
    weights = random.standard_normal(shape, numpy.float32) / 10
    if name == "output":
        weights[numpy.setdiff1d(range(len(TOKENS)), LETTERS)] = 0
    if IS_LARGE and weights.ndim == 2:
        kind = gguf.GGMLQuantizationType.Q8_0
        writer.add_tensor(f"{name}.weight", gguf.quantize(weights, kind), raw_dtype=kind)
    else:
        writer.add_tensor(f"{name}.weight", weights)
writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()

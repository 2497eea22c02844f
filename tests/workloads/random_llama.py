"""Writes a small model of Llama's architecture, with random weights and bytes for tokens."""

import sys

import gguf
import numpy

WIDTH, HIDDEN, LAYERS, HEADS = 128, 256, 2, 4
SPECIAL = [b"<unk>", b"<s>", b"</s>"]
TOKENS = SPECIAL + [b"<0x%02X>" % byte for byte in range(256)]

writer = gguf.GGUFWriter(sys.argv[1], "llama")
writer.add_context_length(256)
writer.add_embedding_length(WIDTH)
writer.add_feed_forward_length(HIDDEN)
writer.add_block_count(LAYERS)
writer.add_head_count(HEADS)
writer.add_layer_norm_rms_eps(1e-5)
writer.add_tokenizer_model("llama")
writer.add_token_list(TOKENS)
writer.add_token_scores([0.0] * len(TOKENS))
writer.add_token_types([gguf.TokenType.CONTROL] * len(SPECIAL) + [gguf.TokenType.BYTE] * 256)

shapes = dict.fromkeys(["token_embd", "output"], (len(TOKENS), WIDTH)) | {"output_norm": WIDTH}
block = dict.fromkeys(["attn_q", "attn_k", "attn_v", "attn_output"], (WIDTH, WIDTH))
block |= dict.fromkeys(["ffn_gate", "ffn_up"], (HIDDEN, WIDTH)) | {"ffn_down": (WIDTH, HIDDEN)}
block |= dict.fromkeys(["attn_norm", "ffn_norm"], WIDTH)
shapes |= {f"blk.{layer}.{name}": block[name] for layer in range(LAYERS) for name in block}
random = numpy.random.default_rng(0)
for name, shape in shapes.items():
    weights = random.standard_normal(shape, numpy.float32) / 10
    if name == "output":
        weights[: len(SPECIAL)] = 0  # so that the text never ends
    writer.add_tensor(f"{name}.weight", weights)
writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()

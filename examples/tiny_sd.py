"""A real Stable Diffusion pipeline that needs no GPU and no download.

It has SD 1.5's module graph with 32 channels and random weights, so its images are noise. It
makes a full-size model's Python calls around very little arithmetic.

Run it, and it prints its PID and generates images until it is stopped. It knows nothing of the
profiler.
"""

import os
import string
from typing import Any

import diffusers
import torch
import transformers

WIDTH = 32
PROMPT_TOKENS = 16
REQUEST: dict[str, Any] = {"prompt": "a lighthouse", "height": 64, "width": 64}


def tokenizer() -> Any:
    """One token a letter."""
    letters = string.ascii_lowercase
    tokens = ["<|startoftext|>", "<|endoftext|>", *letters, *(f"{c}</w>" for c in letters)]
    vocabulary = {token: number for number, token in enumerate(tokens)}
    return transformers.CLIPTokenizer(vocab=vocabulary, merges=[], model_max_length=PROMPT_TOKENS)


def text_encoder() -> Any:
    config = transformers.CLIPTextConfig(
        vocab_size=64,
        hidden_size=WIDTH,
        intermediate_size=WIDTH,
        num_attention_heads=4,
        max_position_embeddings=PROMPT_TOKENS,
        bos_token_id=0,
        eos_token_id=1,
    )
    return transformers.CLIPTextModel(config).eval()


def components() -> dict[str, Any]:
    """The arguments of StableDiffusionPipeline."""
    torch.set_num_threads(1)
    unet = diffusers.UNet2DConditionModel(
        sample_size=8, block_out_channels=(WIDTH,) * 4, cross_attention_dim=WIDTH
    )
    vae = diffusers.AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        block_out_channels=(WIDTH,) * 4,
    )
    return {
        "unet": unet.eval(),
        "vae": vae.eval(),
        "text_encoder": text_encoder(),
        "tokenizer": tokenizer(),
        "scheduler": diffusers.DDIMScheduler(steps_offset=1, clip_sample=False),
        "safety_checker": None,
        "feature_extractor": None,
        "requires_safety_checker": False,
    }


def build() -> Any:
    pipeline = diffusers.StableDiffusionPipeline(**components())
    pipeline.set_progress_bar_config(disable=True)
    return pipeline


def main() -> None:
    pipeline = build()
    print(os.getpid(), flush=True)
    while True:
        pipeline(**REQUEST, num_inference_steps=20)


if __name__ == "__main__":
    main()

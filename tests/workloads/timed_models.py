"""Real models that are no pipeline's, timed by their own clock."""

import sys

import torch
import transformers

from timing import serve_timed

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
NEW_TOKENS = 8


def smollm2():
    """It is downloaded on first use: 270 MB."""
    model = transformers.AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype=torch.float32)
    prompt = transformers.AutoTokenizer.from_pretrained(SMOLLM2)("Once upon a", return_tensors="pt")
    return lambda: model.generate(**prompt, min_new_tokens=NEW_TOKENS, max_new_tokens=NEW_TOKENS)


def resnet18():
    """One image. Random weights take as long as trained ones."""
    config = transformers.ResNetConfig(
        layer_type="basic", depths=[2, 2, 2, 2], hidden_sizes=[64, 128, 256, 512], num_labels=1000
    )
    model = transformers.ResNetForImageClassification(config).eval()
    image = torch.rand(1, 3, 224, 224)
    return lambda: model(image)


torch.set_num_threads(1)
torch.set_grad_enabled(False)
build = {"smollm2": smollm2, "resnet18": resnet18}[sys.argv[1]]
serve_timed(build(), {"torch.profiler": torch.profiler.profile})

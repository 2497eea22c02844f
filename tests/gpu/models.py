"""Real models with random weights, each of whose stages lies between two CUDA events.

    models.py diffusion|decode eager|graphs [FILE]

With FILE it makes one request, and writes the stages' times there. Otherwise it serves requests.
"""

import collections
import json
import sys
import time
from pathlib import Path

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from serving import serve

STEPS, TOKENS = 20, 64


class Graphed:
    """A forward method as CUDA graphs, one for each set of shapes."""

    def __init__(self, forward):
        self.forward, self.graphs = forward, {}

    def capture(self, inputs):
        args, kwargs = tree_map_only(torch.Tensor, torch.clone, inputs)
        self.forward(*args, **kwargs)  # so that the libraries have chosen their kernels
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            output = self.forward(*args, **kwargs)
        return graph, tensors_in((args, kwargs)), output

    def __call__(self, *args, **kwargs):
        tensors = tensors_in((args, kwargs))
        shapes = tuple(tensor.shape for tensor in tensors)
        if shapes not in self.graphs:
            self.graphs[shapes] = self.capture((args, kwargs))
        graph, captured, output = self.graphs[shapes]
        for old, new in zip(captured, tensors, strict=True):
            old.copy_(new)
        graph.replay()
        return output


def tensors_in(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def diffusion():
    """Stable Diffusion 1.5. Returns a request, its stages, and the modules to make graphs of."""
    import diffusers

    unet = diffusers.UNet2DConditionModel(sample_size=64, cross_attention_dim=768).half()
    vae = diffusers.AutoencoderKL(
        down_block_types=["DownEncoderBlock2D"] * 4,
        up_block_types=["UpDecoderBlock2D"] * 4,
        block_out_channels=[128, 256, 512, 512],
        layers_per_block=2,
    ).half()
    with torch.device("cpu"):
        scheduler = diffusers.EulerDiscreteScheduler(steps_offset=1)
    pipeline = diffusers.StableDiffusionPipeline(vae, None, None, unet, scheduler, None, None)
    pipeline.set_progress_bar_config(disable=True)
    prompts = torch.randn(4, 77, 768).half()

    def request():
        embeds = {"prompt_embeds": prompts, "negative_prompt_embeds": prompts}
        pipeline(**embeds, num_inference_steps=STEPS, output_type="np")

    return request, {"unet": unet, "decoder": vae.decoder}, [unet]


def decode():
    """A Llama of a billion parameters. As in vLLM, its graphs leave attention out."""
    import transformers

    config = transformers.LlamaConfig(
        hidden_size=2048, intermediate_size=8192, num_hidden_layers=16, vocab_size=128256
    )
    llama = transformers.LlamaForCausalLM(config).bfloat16().eval()
    prompts = torch.randint(3, config.vocab_size, (16, 512))
    mask = torch.ones_like(prompts)

    def request():
        lengths = {"min_new_tokens": TOKENS, "max_new_tokens": TOKENS}
        llama.generate(prompts, attention_mask=mask, **lengths, pad_token_id=0).cpu()

    stages = {"model": llama.model, "lm_head": llama.lm_head}
    return request, stages, [layer.mlp for layer in llama.model.layers]


def event():
    made = torch.cuda.Event(enable_timing=True)
    made.record()
    return made


def around_stages(enter, leave):
    """Makes a request with these two around each stage. `leave` gets what `enter` returned."""
    entered, hooks = {}, []
    for name, module in stages.items():
        hooks += [
            module.register_forward_pre_hook(lambda *_, n=name: entered.update({n: enter(n)})),
            module.register_forward_hook(lambda *_, n=name: leave(n, entered[n])),
        ]
    request()
    for hook in hooks:
        hook.remove()


def time_stages():
    """An event ends when the work before it does, or else at once: two are a settled time apart."""
    calls, times = [], collections.defaultdict(collections.Counter)
    torch.cuda.current_stream().synchronize()
    around_stages(lambda name: event(), lambda name, before: calls.append((name, before, event())))
    for name, before, after in calls:
        times[name].update(calls=1, ns=1e6 * before.elapsed_time(after))
    return times


def time_request():
    start_ns = time.monotonic_ns()
    request()
    return time.monotonic_ns() - start_ns


def save_trace(path):
    def enter(name):
        return torch.profiler.record_function(f"## {name} ##").__enter__()

    with torch.profiler.profile(activities=torch.profiler.supported_activities()) as profile:
        around_stages(enter, lambda name, annotation: annotation.__exit__(None, None, None))
    profile.export_chrome_trace(path)


with torch.device("cuda"):
    request, stages, graphed = {"diffusion": diffusion, "decode": decode}[sys.argv[1]]()
if sys.argv[2] == "graphs":
    for each in graphed:
        each.forward = Graphed(each.forward)
if sys.argv[3:]:
    Path(sys.argv[3]).write_text(json.dumps(time_stages()))
else:
    request()
    serve(globals())

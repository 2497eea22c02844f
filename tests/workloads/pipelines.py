"""Real diffusers pipelines with small random weights, and Python's own count of their stages."""

import collections
import gc
import inspect
import sys
import threading
import time
from pathlib import Path

import accelerate.hooks
import diffusers
import torch
import transformers

from serving import Clocks, pause, serve

sys.path.append(str(Path(__file__).parents[2] / "examples"))
import tiny_sd  # noqa: E402

STEPS = {"num_inference_steps": 3}
IMAGE = torch.rand(1, 3, 64, 64)
SDXL_REQUEST = {"prompt": "a", "negative_prompt": "b", "image": IMAGE, "strength": 0.9}
FLUX_REQUEST = {"prompt": "a", "height": 8, "width": 8, "max_sequence_length": 8}
METHODS = [
    "encode_prompt",
    "prepare_image",
    "prepare_latents",
    "_unpack_latents",
    "maybe_free_model_hooks",
    "scheduler.step",
    "scheduler.set_timesteps",
    "image_processor.preprocess",
    "image_processor.postprocess",
    "video_processor.postprocess_video",
]

pipelines = {}
counts = None
callees = collections.defaultdict(collections.Counter)


def stages_of(pipeline):
    """Maps (code object, id of its first argument or None) to a row's name."""
    functions = {"E2E execute": pipeline.__call__}
    module = sys.modules[type(pipeline).__module__]
    functions["retrieve_timesteps"] = getattr(module, "retrieve_timesteps", None)
    for path in METHODS:
        owner, _, name = path.rpartition(".")
        functions[path] = getattr(getattr(pipeline, owner, None) if owner else pipeline, name, None)
    for name, component in pipeline.components.items():
        if isinstance(component, torch.nn.Module):
            functions[f"component/{name}"] = type(component).forward.__get__(component)
            for method in ("encode", "decode"):
                functions[f"component/{name}.{method}"] = getattr(component, method, None)
    return {
        (inspect.unwrap(f).__code__, id(f.__self__) if inspect.ismethod(f) else None): name
        for name, f in functions.items()
        if f
    }


def call(pipeline, **request):
    pipeline.set_progress_bar_config(disable=True)
    if counts is None:
        return pipeline(**request, **STEPS)
    stages, request_code = stages_of(pipeline), inspect.unwrap(pipeline.__call__).__code__

    def count(frame, event, _):
        if event == "call":
            code = frame.f_code
            first = id(frame.f_locals.get("self"))
            if name := stages.get((code, first)) or stages.get((code, None)):
                counts[type(pipeline).__name__][name] += 1
            elif frame.f_back.f_code is request_code:
                callees[type(pipeline).__name__][code.co_qualname] += 1

    sys.setprofile(count)
    pipeline(**request, **STEPS)
    sys.setprofile(None)


def rehearse(scenario):
    """Counts a scenario's stages. The run that is traced then has no hook of any kind."""
    global counts
    counts = result = collections.defaultdict(collections.Counter)
    callees.clear()
    globals()[scenario]()
    counts = None
    return result


def rehearsed_callees():
    """The other functions that pipelines called directly in the last rehearsal."""
    return callees


def build_controlnet():
    parts = tiny_sd.components()
    controlnet = diffusers.ControlNetModel.from_unet(parts["unet"]).eval()
    return diffusers.StableDiffusionControlNetPipeline(**parts, controlnet=controlnet)


def build_sdxl():
    """With two text encoders of one class."""
    parts = tiny_sd.components()
    config = tiny_sd.text_encoder().config
    config.projection_dim = tiny_sd.WIDTH
    encoders = [transformers.CLIPTextModelWithProjection(config).eval() for _ in range(2)]
    unet = diffusers.UNet2DConditionModel(
        sample_size=8,
        block_out_channels=(32, 32),
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
        cross_attention_dim=64,
        addition_embed_type="text_time",
        addition_time_embed_dim=8,
        projection_class_embeddings_input_dim=80,
    )
    return diffusers.StableDiffusionXLImg2ImgPipeline(
        vae=parts["vae"],
        text_encoder=encoders[0],
        text_encoder_2=encoders[1],
        tokenizer=parts["tokenizer"],
        tokenizer_2=parts["tokenizer"],
        unet=unet.eval(),
        scheduler=diffusers.EulerDiscreteScheduler(),
    )


def build_wan():
    config = transformers.UMT5Config(vocab_size=64, d_model=32, d_ff=32, num_layers=1)
    return diffusers.WanPipeline(
        tokenizer=tiny_sd.tokenizer(),
        text_encoder=transformers.UMT5EncoderModel(config).eval(),
        vae=diffusers.AutoencoderKLWan(base_dim=3, dim_mult=[1, 1, 1, 1], num_res_blocks=1),
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(),
        transformer=diffusers.WanTransformer3DModel(
            num_attention_heads=2, attention_head_dim=12, text_dim=32, ffn_dim=32, num_layers=2
        ),
    )


def build_flux(blocks=(1, 1)):
    """FLUX.1 has 19 double and 38 single blocks."""
    config = transformers.T5Config(vocab_size=64, d_model=32, d_ff=32, d_kv=8, num_layers=2)
    vae = diffusers.AutoencoderKL(
        block_out_channels=(32,), latent_channels=1, shift_factor=0.0, use_quant_conv=False
    )
    transformer = diffusers.FluxTransformer2DModel(
        in_channels=4,
        num_layers=blocks[0],
        num_single_layers=blocks[1],
        attention_head_dim=16,
        num_attention_heads=2,
        joint_attention_dim=32,
        pooled_projection_dim=tiny_sd.WIDTH,
        axes_dims_rope=(4, 4, 8),
    )
    return diffusers.FluxPipeline(
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(),
        vae=vae.eval(),
        text_encoder=tiny_sd.text_encoder(),
        tokenizer=tiny_sd.tokenizer(),
        text_encoder_2=transformers.T5EncoderModel(config).eval(),
        tokenizer_2=tiny_sd.tokenizer(),
        transformer=transformer.eval(),
    )


def get(builder):
    if builder not in pipelines:
        pipelines[builder] = builder()
    return pipelines[builder]


def forget():
    pipelines.clear()
    gc.collect()


def stable_diffusion():
    for _ in range(2):
        call(get(tiny_sd.build), **tiny_sd.REQUEST)


def many_requests():
    for _ in range(4):
        stable_diffusion()


def count_group_norms():
    with torch.profiler.profile() as profile:
        stable_diffusion()
    return sum(event.name == "aten::group_norm" for event in profile.events())


def controlnet():
    call(get(build_controlnet), **tiny_sd.REQUEST, image=IMAGE)


def sdxl():
    call(get(build_sdxl), **SDXL_REQUEST)


def flux():
    call(get(build_flux), **FLUX_REQUEST)


def wan():
    call(get(build_wan), prompt="a", height=16, width=16, num_frames=5, max_sequence_length=8)


def two_pipelines():
    stable_diffusion()
    sdxl()
    stable_diffusion()


def from_pipe():
    base = get(tiny_sd.build)
    for _ in range(4):
        scheduler = diffusers.EulerDiscreteScheduler.from_config(base.scheduler.config)
        pipeline = diffusers.StableDiffusionImg2ImgPipeline.from_pipe(base, scheduler=scheduler)
        call(pipeline, prompt="a", image=IMAGE, strength=0.9)
        del pipeline, scheduler


def in_threads():
    threads = [threading.Thread(target=request) for request in (stable_diffusion, wan)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def paused_request():
    def pause_after_first_step(pipeline, step, timestep, tensors):
        if step == 0:
            pause()
        return tensors

    call(get(tiny_sd.build), **tiny_sd.REQUEST, callback_on_step_end=pause_after_first_step)


def stages_by_hand():
    pipeline = get(tiny_sd.build)
    with torch.no_grad():
        pipeline.encode_prompt("a", "cpu", 1, False)
        pipeline.vae.decode(torch.zeros(1, 4, 8, 8))


def build_compiled_method():
    pipeline = tiny_sd.build()
    pipeline.vae.decode = torch.compile(pipeline.vae.decode, backend="eager")
    return pipeline


def build_compiled_module():
    pipeline = tiny_sd.build()
    pipeline.vae = torch.compile(pipeline.vae, backend="eager")
    pipeline.text_encoder = torch.compile(pipeline.text_encoder, backend="eager")
    return pipeline


def compiled(part, times=1):
    for _ in range(times):
        call(get(globals()[f"build_compiled_{part}"]), **tiny_sd.REQUEST)


class SlowTransfer(accelerate.hooks.ModelHook):
    def __init__(self, clocks, name):
        self.clocks, self.name = clocks, name

    def pre_forward(self, module, *args, **kwargs):
        with self.clocks.reading(self.name, "inside"):
            time.sleep(0.25)
        return args, kwargs


def offloaded():
    """Weights take long to arrive: accelerate's hooks run before forward, and before decode."""
    pipeline, clocks = tiny_sd.build(), Clocks()
    for module, name in ((pipeline.unet, "component/unet"), (pipeline.vae, "component/vae.decode")):
        accelerate.hooks.add_hook_to_module(module, SlowTransfer(clocks, name))
    with clocks.reading("E2E execute", "outside"):
        call(pipeline, **tiny_sd.REQUEST)
    return clocks


class Denoise(diffusers.modular_pipelines.ModularPipelineBlocks):
    @property
    def expected_components(self):
        return [diffusers.ComponentSpec("denoiser", torch.nn.Module)]

    def __call__(self, components, state):
        for _ in range(3):
            components.denoiser(IMAGE)
        return components, state


def modular():
    pipeline = Denoise().init_pipeline()
    pipeline.update_components(denoiser=diffusers.models.attention.FeedForward(64))
    pipelines[modular] = pipeline
    pipeline()


if __name__ == "__main__":
    diffusers.logging.set_verbosity_error()
    serve(globals())

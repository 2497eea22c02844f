"""Real diffusers pipelines with small random weights, and Python's own count of their stages."""

import collections
import gc
import inspect
import json
import sys
import tempfile
import threading
import time
from pathlib import Path
from string import ascii_lowercase

import accelerate.hooks
import diffusers
import torch
import transformers

from serving import Clocks, pause, serve

sys.path.append(str(Path(__file__).parents[2] / "examples"))
import tiny_sd  # noqa: E402


def tokenizer_from_files():
    """The example's, as transformers 4 builds it."""
    tokens = ["<|startoftext|>", "<|endoftext|>", *ascii_lowercase]
    tokens += [f"{letter}</w>" for letter in ascii_lowercase]
    with tempfile.TemporaryDirectory() as directory:
        files = [Path(directory, name) for name in ("vocab.json", "merges.txt")]
        files[0].write_text(json.dumps({token: number for number, token in enumerate(tokens)}))
        files[1].write_text("#version: 0.2\n")
        return transformers.CLIPTokenizer(*files, model_max_length=tiny_sd.PROMPT_TOKENS)


if transformers.__version__ < "5":
    tiny_sd.tokenizer = tokenizer_from_files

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


def unwrap(function):
    """Also through the decorator that diffusers 0.35 puts on `encode` and `decode`."""
    function = inspect.unwrap(function)
    if function.__code__.co_name == "wrapper":
        return inspect.getclosurevars(function).nonlocals["method"]
    return function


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
        (unwrap(f).__code__, id(f.__self__) if inspect.ismethod(f) else None): name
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


def build_two_controlnets():
    parts = tiny_sd.components()
    nets = [diffusers.ControlNetModel.from_unet(parts["unet"]).eval() for _ in range(2)]
    return diffusers.StableDiffusionControlNetPipeline(**parts, controlnet=nets)


def build_sd3():
    """With three text encoders."""
    flux, sdxl = build_flux(), build_sdxl()
    transformer = diffusers.SD3Transformer2DModel(
        sample_size=8,
        patch_size=1,
        in_channels=1,
        out_channels=1,
        num_layers=1,
        attention_head_dim=8,
        num_attention_heads=4,
        caption_projection_dim=32,
        joint_attention_dim=64,
        pooled_projection_dim=64,
    )
    config = transformers.T5Config(vocab_size=64, d_model=64, d_ff=32, d_kv=8, num_layers=1)
    return diffusers.StableDiffusion3Pipeline(
        transformer=transformer.eval(),
        scheduler=flux.scheduler,
        vae=flux.vae,
        text_encoder=sdxl.text_encoder,
        text_encoder_2=sdxl.text_encoder_2,
        text_encoder_3=transformers.T5EncoderModel(config).eval(),
        **dict.fromkeys(["tokenizer", "tokenizer_2", "tokenizer_3"], flux.tokenizer),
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


def sd3():
    call(get(build_sd3), **FLUX_REQUEST)


def two_controlnets():
    call(get(build_two_controlnets), **tiny_sd.REQUEST, image=[IMAGE, IMAGE])


def count_modules(scenario):
    """The calls of each module in a scenario of one pipeline, by PyTorch's own hooks."""
    globals()[scenario]()
    (pipeline,) = pipelines.values()
    paths, calls = {}, collections.Counter()
    for name, component in pipeline.components.items():
        if isinstance(component, torch.nn.Module):
            paths = {module: path for path, module in component.named_modules(prefix=name)} | paths
    hook = torch.nn.modules.module.register_module_forward_pre_hook(
        lambda module, _: calls.update([paths[module]])
    )
    globals()[scenario]()
    hook.remove()
    return calls


def meddle():
    """Five requests, each after another of the things that users do."""
    pipeline, clocks = get(tiny_sd.build), Clocks()
    decode, step = pipeline.vae.decode, pipeline.scheduler.step

    def preview(pipeline, step, timestep, tensors):
        pipeline.vae.decode(tensors["latents"])
        return tensors

    def slow_hook(*_):
        with clocks.reading("hook", "inside"):
            time.sleep(0.05)

    call(pipeline, **tiny_sd.REQUEST, callback_on_step_end=preview)
    latents = call(pipeline, **tiny_sd.REQUEST, output_type="latent").images
    pipeline.vae.decode(latents)
    thread = threading.Thread(target=pipeline.vae.decode, args=[latents])
    thread.start()
    thread.join()
    pipeline.vae.decode = lambda *args, **kwargs: decode(*args, **kwargs)
    call(pipeline, **tiny_sd.REQUEST)
    pipeline.scheduler.step = lambda *args, **kwargs: step(*args, **kwargs)
    call(pipeline, **tiny_sd.REQUEST)
    pipeline.text_encoder.register_forward_pre_hook(slow_hook)
    call(pipeline, **tiny_sd.REQUEST)
    forget()
    return clocks


def measure_tax():
    """By clocks around the components of requests that are long enough to be handed over."""
    pipeline, clocks = get(tiny_sd.build), Clocks()

    def time_calls(owner, name):
        function = getattr(owner, name)

        def timed(*args, **kwargs):
            with clocks.reading("components", "inside"):
                return function(*args, **kwargs)

        setattr(owner, name, timed)

    time_calls(pipeline.unet, "forward")
    time_calls(pipeline.text_encoder, "forward")
    time_calls(pipeline.vae.decoder, "forward")
    with clocks.reading("requests", "inside"):
        many_requests()
    forget()
    return 1 - clocks["components"]["inside"] / clocks["requests"]["inside"]


def bare_unet(times):
    unet = get(tiny_sd.components)["unet"]
    with torch.no_grad():
        for _ in range(times):
            unet(torch.zeros(2, 4, 8, 8), 1, torch.zeros(2, 4, tiny_sd.WIDTH))


def load_adapter(unet, depth):
    """It does what peft does: builds layers, and puts them in the place of others."""
    if depth:
        return load_adapter(unet, depth - 1)
    for module in list(unet.modules()):
        if isinstance(getattr(module, "to_q", None), torch.nn.Linear):
            module.to_q = torch.nn.Linear(module.to_q.in_features, module.to_q.out_features, False)
            inspect.signature(module.forward)


def work_between_requests():
    """At every depth of the stack that a request's own calls may have had."""
    for depth in range(12):
        load_adapter(get(tiny_sd.build).unet, depth)
        call(get(tiny_sd.build), **tiny_sd.REQUEST)


def two_pipelines():
    stable_diffusion()
    sdxl()
    stable_diffusion()


class SlowToCheck(float):
    """An argument that holds a request up in `check_inputs`, until its slot has been armed."""

    def __lt__(self, other):
        time.sleep(0.2)
        return float(self) < other


def from_pipe():
    """Building a pipeline hits the slot so often that each request finds it switched off."""
    base = get(tiny_sd.build)
    for _ in range(4):
        scheduler = diffusers.EulerDiscreteScheduler.from_config(base.scheduler.config)
        pipeline = diffusers.StableDiffusionImg2ImgPipeline.from_pipe(base, scheduler=scheduler)
        call(pipeline, prompt="a", image=IMAGE, strength=SlowToCheck(0.9))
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
    pipeline.register_components(denoiser=diffusers.models.attention.FeedForward(64))
    pipelines[modular] = pipeline
    pipeline()


def build_modular_flux():
    pipeline = diffusers.modular_pipelines.flux.FluxAutoBlocks().init_pipeline()
    parts = build_flux().components
    pipeline.register_components(**{name: part for name, part in parts.items() if part is not None})
    return pipeline


def modular_flux(times):
    """Returns what its requests of 4 steps must have called."""
    for _ in range(times):
        get(build_modular_flux)(**FLUX_REQUEST, num_inference_steps=4)
    each = ["E2E execute", "prepare_latents", "component/text_encoder_2", "component/vae.decode"]
    return dict.fromkeys(each, times) | dict.fromkeys(
        ["component/transformer", "scheduler.step"], 4 * times
    )


if __name__ == "__main__":
    diffusers.logging.set_verbosity_error()
    serve(globals())

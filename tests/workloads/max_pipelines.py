"""Small pipelines of MAX's own classes, compiled by it for the CPU, and their own counts.

They are put together as its Z-Image and Qwen-Image pipelines and its FLUX.2 executor are. Only the
constructors are passed over, for those load a model's weights.
"""

import collections
import contextlib
import sys
import time
import types

import numpy as np
from max.driver import CPU, Buffer
from max.dtype import DType
from max.engine import InferenceSession
from max.experimental.nn import Module
from max.experimental.tensor import Tensor
from max.graph import DeviceRef, Graph, TensorType
from max.pipelines.architectures.flux2.flux2_klein_executor import Flux2KleinExecutor
from max.pipelines.architectures.wan.wan_executor import WanExecutor
from max.pipelines.diffusion.interface import (
    DiffusionPipeline,
    DiffusionPipelineOutput,
    max_compile,
)
from max.pipelines.diffusion.pipeline import PixelGenerationPipeline
from max.pipelines.lib.compiled_component import CompiledComponent
from max.pipelines.lib.pipeline_executor import PipelineExecutor
from max.pipelines.modeling.base.component_model import ComponentModel
from max.pipelines.modeling.types import RequestID
from max.profiler import traced

from serving import Clocks, serve

STEPS = 4
PICTURE = TensorType(DType.float32, [1, 8, 8, 3], DeviceRef.CPU())
NOISE = np.ones([1, 8, 8, 3], np.float32)
clocks = Clocks()
servers = {}


def timed(name, function, *arguments):
    clocks[name]["calls"] += 1
    with clocks.reading(name, "outside"):
        return function(*arguments)


class Double(Module):
    def forward(self, x):
        return x + x


class Network(ComponentModel):
    model = None

    def __init__(self):
        super().__init__({}, "float32", [CPU()], None)
        self.load_model()

    def load_model(self):
        Network.model = Network.model or Double().compile(PICTURE)

    @traced(message="Network.__call__")
    def __call__(self, x):
        return self.model(x)


class Autoencoder(Network):
    def encode(self, x):
        return self.model(x)

    def decode(self, x):
        return self.model(x)


class Scheduler:
    def __call__(self):
        return STEPS


def halve(x):
    return x * 0.5


class Painter(DiffusionPipeline):
    components = {
        "vae": Autoencoder,
        "text_encoder": Network,
        "transformer": Network,
        "scheduler": Scheduler,
    }

    def __init__(self):
        for name, kind in self.components.items():
            setattr(self, name, kind())
        self.init_remaining_components()

    def init_remaining_components(self):
        self.__dict__["scheduler_step"] = max_compile(self.scheduler_step, input_types=[PICTURE])
        self.cached_prepare_scheduler = max_compile(halve, input_types=[PICTURE])

    def prepare_inputs(self, context):
        return types.SimpleNamespace(num_images_per_prompt=1, image=context.image)

    @staticmethod
    def scheduler_step(x):
        return halve(x)

    @traced(message="prepare_prompt_embeddings")
    def prepare_prompt_embeddings(self, x):
        clocks["component/text_encoder"]["calls"] += 1
        return self.text_encoder(x)

    @traced
    def preprocess_latents(self, noise):
        return Tensor.from_dlpack(noise).to(CPU())

    def prepare_image_latents(self, x):
        clocks["component/vae.encode"]["calls"] += 1
        return self.vae.encode(x)

    @traced(message="decode_latents")
    def decode_latents(self, x):
        clocks["component/vae.decode"]["calls"] += 1
        return np.from_dlpack(self.vae.decode(x))

    @traced(message="execute")
    def execute(self, model_inputs):
        once = ["preprocess_latents", "prepare_embeddings", "prepare_scheduler", "decode_latents"]
        for name in once + ["prepare_image_latents"] * model_inputs.image:
            clocks[name]["calls"] += 1
        x = self.prepare_prompt_embeddings(self.preprocess_latents(NOISE))
        if model_inputs.image:
            x = self.prepare_image_latents(x)
        x = self.cached_prepare_scheduler(x)
        for _ in range(self.scheduler()):
            for name, stage in (
                ("component/transformer", self.transformer),
                ("scheduler_step", self.scheduler_step),
            ):
                clocks[name]["calls"] += 1
                with clocks.reading(name, "outside"):
                    x = stage(x)
        return DiffusionPipelineOutput(self.decode_latents(x).astype(np.uint8))


class Stage(CompiledComponent):
    def __init__(self, session):
        super().__init__(None, session)
        self._load_graph(Graph("halve", halve, input_types=[PICTURE]))

    @traced(message="Stage.__call__")
    def __call__(self, x):
        return self._model.execute(x)[0]


class Executor(PipelineExecutor):
    def __init__(self):
        session = InferenceSession([CPU()])
        self.text_encoder, self.image_encoder = Stage(session), Stage(session)
        self.denoiser, self.decoder = Stage(session), Stage(session)

    def prepare_inputs(self, contexts):
        return types.SimpleNamespace(num_images_per_prompt=np.array([1]), image=contexts[0].image)

    @traced(message="execute")
    def execute(self, inputs):
        x = timed("component/text_encoder", self.text_encoder, Buffer.from_dlpack(NOISE))
        if inputs.image:
            x = timed("component/image_encoder", self.image_encoder, x)
        for _ in range(STEPS):
            x = timed("component/denoiser", self.denoiser, x)
        pixels = np.from_dlpack(timed("component/decoder", self.decoder, x)).astype(np.uint8)
        return types.SimpleNamespace(images=pixels)


def build(kind):
    """Inside the wrapper that MAX's server calls."""
    server = servers[kind] = object.__new__(PixelGenerationPipeline)
    server._request_validator = contextlib.nullcontext()
    server._use_module, server._use_executor = False, kind == "Executor"
    server._executor = server._pipeline_model = globals()[kind]()
    generate(kind, 1, 1)


def generate(kind, times, image=0):
    clocks.clear()
    for _ in range(times):
        context = types.SimpleNamespace(image=image, num_inference_steps=STEPS)
        inputs = types.SimpleNamespace(batch={RequestID(): context})
        assert timed("E2E execute", servers[kind].execute, inputs)
    return clocks


class Sleeper:
    """Stands in for a component of MAX's own executors, under the names that those call."""

    has_moe = True

    def __init__(self, name):
        self.name = name

    def work(self, method=""):
        timed(f"component/{self.name}{method}", time.sleep, 0.01)
        return Buffer.from_dlpack(np.ones([2, 1], np.float32))

    @traced
    def __call__(self, *arguments, **options):
        return [self.work()] * 2 if self.name == "image_encoder" else self.work()

    def call_secondary(self, *arguments, **options):
        return self.work(".call_secondary")

    @traced
    def call_cfg_batched(self, *arguments, **options):
        return [self.work(".call_cfg_batched")] * 2

    @traced
    def encode_i2v_condition(self, *arguments):
        return self.work(".encode_i2v_condition")

    def encode_with_bias(self, *arguments):
        return self.work(".encode_with_bias")

    @traced
    def decode(self, *arguments):
        return np.from_dlpack(self.work(".decode"))


class Inputs(types.SimpleNamespace):
    def __getattr__(self, name):
        return Buffer.from_dlpack(np.full([1], STEPS, np.float32))

    def to(self, *arguments, **options):
        return self


def build_real(kind):
    parts = {
        "WanExecutor": "text_encoder transformer vae",
        "Flux2KleinExecutor": "text_encoder image_encoder denoise_compute denoise_predict"
        " cfg_combiner decoder",
    }
    classes = {each.__name__: each for each in (WanExecutor, Flux2KleinExecutor)}
    executor = servers[kind] = object.__new__(classes[kind])
    vars(executor).update({name: Sleeper(name) for name in parts[kind].split()})
    executor._model_device = executor._text_encoder_device = CPU()
    executor._model_dtype, executor._taylor_cache = DType.float32, None
    executor._batched_timesteps_cache, executor._guidance_scale_cache = {}, {}
    graph = types.SimpleNamespace(execute=lambda *buffers: buffers)
    executor._cfg_combine_graph = executor._guided_schedule_graph = graph


def execute_real(kind):
    """With guidance and without. Half of Wan's steps are its second transformer's."""
    clocks.clear()
    steps = Buffer.from_dlpack(np.arange(2 * STEPS, 0, -2, np.float32))
    for scale in (2.0, 1.0):
        inputs = Inputs(timesteps=steps, dts=steps, step_coefficients=steps)
        inputs.num_inference_steps = Buffer.from_dlpack(np.array([STEPS]))
        inputs.guidance_scale = Buffer.from_dlpack(np.array([scale], np.float32))
        timed("E2E execute", servers[kind].execute, inputs)
    return clocks


def convert(times):
    for _ in range(times):
        Tensor.from_dlpack(NOISE).to(CPU()).cast(DType.float32)


def count_conversions(*request):
    """By Python's own hook, since MAX converts tensors too."""
    counts = collections.Counter()
    names = ("to", "cast", "from_dlpack")
    rows = {getattr(Tensor, name).__code__: f"tensor/{name}" for name in names}

    def count(frame, event, _):
        if event == "call" and frame.f_code in rows:
            counts[rows[frame.f_code]] += 1

    sys.setprofile(count)
    globals()[request[0]](*request[1:])
    sys.setprofile(None)
    return counts


if __name__ == "__main__":
    serve(globals())

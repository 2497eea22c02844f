"""vLLM's own front end, EngineCore, Scheduler and executor, over a worker that only sleeps.

The argument is a folder for the model's configuration.
"""

import asyncio
import collections
import itertools
import pickle
import sys
import time

import torch
import transformers
from vllm import SamplingParams
from vllm.config import CacheConfig, ModelConfig, SchedulerConfig, VllmConfig
from vllm.platforms import current_platform
from vllm.sampling_params import RequestOutputKind
from vllm.v1.core.sched.output import SchedulerOutput
from vllm.v1.core.single_type_kv_cache_manager import FullAttentionManager
from vllm.v1.engine.async_llm import AsyncLLM
from vllm.v1.engine.core import EngineCore
from vllm.v1.executor.uniproc_executor import UniProcExecutor
from vllm.v1.kv_cache_interface import AttentionSpec
from vllm.v1.outputs import AsyncModelRunnerOutput, ModelRunnerOutput
from vllm.v1.request import Request

from serving import Clocks, serve

clocks = Clocks()
sizes = []
numbers = itertools.count()
loop = asyncio.new_event_loop()


def work(name, ms):
    with clocks.reading(name, "inside"):
        time.sleep(ms / 1000)


class Pending(AsyncModelRunnerOutput):
    def __init__(self, output):
        self.output = output

    def get_output(self):
        work("waiting", 2)
        return self.output

    def get_kv_connector_output(self):
        return None


class Worker:
    def __getattr__(self, name):
        """It has nothing to set up."""
        return lambda *arguments: None

    def get_kv_cache_layer_configs(self):
        layer = AttentionSpec(block_size=16, num_kv_heads=1, head_size=8, dtype=torch.float32)
        return {"layers.0": FullAttentionManager.layer_config(layer)}

    def get_supported_tasks(self):
        return ("generate",)

    def get_supported_kv_cache_layouts(self):
        return ["LBHNC"]

    def determine_available_memory(self):
        return 1 << 20

    def execute_model(self, batch: SchedulerOutput):
        pickle.dumps(batch)  # as for a worker in another process
        sizes.append(batch.total_num_scheduled_tokens)
        work("model", 1 + sizes[-1] / 2)
        self.ids = list(batch.num_scheduled_tokens)
        return None if self.ids else ModelRunnerOutput(req_ids=[])

    def sample_tokens(self, grammar):
        work("sample", 1)
        return Pending(
            ModelRunnerOutput(req_ids=self.ids, sampled_token_ids=[[7] for _ in self.ids])
        )


class Executor(UniProcExecutor):
    def _init_executor(self):
        self.driver_worker = Worker()

    def compile_or_warm_up_model(self):
        return []


def configure(step):
    transformers.LlamaConfig(architectures=["LlamaForCausalLM"]).save_pretrained(sys.argv[1])
    model = ModelConfig(sys.argv[1], skip_tokenizer_init=True, enforce_eager=True)
    scheduler = SchedulerConfig(
        max_model_len=2048, is_encoder_decoder=False, async_scheduling=step != "step"
    )
    return VllmConfig(model, CacheConfig(block_size=16), scheduler_config=scheduler)


def build(step):
    global engine
    engine = EngineCore(configure(step), Executor, False)
    return engine.step_fn.__name__


def generate(tokens, *prompts):
    """The prompts one after another, as the engine's own loop takes them."""
    clocks.clear()
    sizes.clear()
    made = collections.Counter()
    options = SamplingParams(max_tokens=tokens)
    for length in prompts:
        number = next(numbers)
        hasher = engine.request_block_hasher
        engine.add_request(
            Request(str(number), [number] * length, options, None, block_hasher=hasher)
        )
        while engine.scheduler.has_requests() or engine.batch_queue:
            made["steps"] += 1
            outputs, _ = engine.step_fn()
            for each in (outputs or {}).values():
                made["tokens"] += sum(len(output.new_token_ids) for output in each.outputs)
    return {"clocks": clocks, "sizes": sizes, **made}


def start_server():
    """The API server's front end, which starts its engine core in a child."""
    global server

    async def start():
        return AsyncLLM(configure("step_with_batch_queue"), Executor, False)

    server = loop.run_until_complete(start())


async def stream(made, tokens, length):
    number, latest_ns, wait = next(numbers), time.monotonic_ns(), "first_token"
    options = SamplingParams(max_tokens=tokens, output_kind=RequestOutputKind.DELTA)
    prompt = {"type": "token", "prompt_token_ids": [number] * length}  # as the renderer makes it
    made.update(requests=1, prompt_tokens=length)
    async for output in server.generate(prompt, options, f"{number}"):
        now_ns = time.monotonic_ns()
        made.update({wait: now_ns - latest_ns, "output_tokens": len(output.outputs[0].token_ids)})
        latest_ns, wait = now_ns, "between_tokens"


def stream_together(tokens, *prompts):
    """Returns what the clients count, and the sums of their waits."""
    made = collections.Counter()
    tasks = [loop.create_task(stream(made, tokens, length)) for length in prompts]
    loop.run_until_complete(asyncio.gather(*tasks))
    return made


def stop_server():
    server.shutdown()


# That would set up the CPU's worker, which the wheel lacks.
type(current_platform).check_and_update_config = staticmethod(lambda config: None)
serve(globals())

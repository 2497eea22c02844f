"""A program whose modules and functions are named and nested as ComfyUI's are."""

import asyncio
import sys
import threading
import time
import types

from serving import Counts, serve

made = Counts()


def define(name, source):
    module = sys.modules[name] = types.ModuleType(name)
    vars(module).update(asyncio=asyncio, made=made, time=time)
    exec(source, vars(module))
    return module


def counter(name, row):
    return f"def {name}(): made['{row}'] += 1; time.sleep(0.002)"


EXECUTION = """
async def get_output_data(prompt_id, unique_id, obj):
    made[f"node/{type(obj).__name__}"] += 1
    await asyncio.sleep(0)
    obj.work()

class PromptExecutor:
    def execute(self, prompt, prompt_id):
        made["prompt"] += 1
        asyncio.run(self.execute_async(prompt, prompt_id))

    async def execute_async(self, prompt, prompt_id):
        for number, node in prompt.items():
            try:
                await get_output_data(prompt_id, number, node)
            except MemoryError:
                break
"""

define("comfy_execution.graph", "")
execution = define("execution", EXECUTION)
samplers = define("comfy.samplers", counter("sampling_function", "sampler step"))
memory = define("comfy.model_management", counter("load_models_gpu", "load models"))
files = define("comfy.utils", counter("load_torch_file", "read weights"))


class Loader:
    def work(self):
        files.load_torch_file()


class KSampler:
    def work(self):
        memory.load_models_gpu()
        for _ in range(4):
            samplers.sampling_function()


class Failing:
    def work(self):
        raise MemoryError


def queue(times):
    prompt = dict(enumerate([Loader(), KSampler(), KSampler(), Failing(), Loader()]))
    for _ in range(times):
        worker = threading.Thread(target=execution.PromptExecutor().execute, args=(prompt, "id"))
        worker.start()
        worker.join()
    return made


serve(globals())

"""A service whose requests, threads and models come and go. It mostly sleeps.

Each model is a module of new functions, under names that never come again. Each request has a
thread of its own, and spends its time in the model's innermost function.
"""

import itertools
import sys
import threading
import time
import types

from serving import serve

LAYERS = 40
REQUEST_SECONDS = 0.05
stopping = threading.Event()
made = {"requests": 0, "models": 0}


def load(number):
    model = sys.modules[f"model_{number}"] = types.ModuleType(f"model_{number}")
    lines = [f"def layer_{i}(): layer_{i + 1}()" for i in range(LAYERS)]
    lines.append(f"def layer_{LAYERS}(): sleep({REQUEST_SECONDS})")
    model.sleep = time.sleep
    exec(compile("\n".join(lines), f"/models/{number}.py", "exec"), vars(model))
    return model


def work(requests_a_second, requests_a_model):
    for number in itertools.count():
        model = load(number)
        for _ in range(requests_a_model):
            threading.Thread(target=model.layer_0).start()
            made["requests"] += 1
            if stopping.wait(1 / requests_a_second):
                return
        del sys.modules[model.__name__]
        made["models"] += 1


def begin(*rates):
    threading.Thread(target=work, args=rates).start()


def end():
    stopping.set()
    return made


serve(globals() | {"count": lambda: made})

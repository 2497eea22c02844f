"""Uses scopes on itself, and says what they have counted."""

from pipeline_shapes import DiffusionPipeline

import execprof
from serving import say


class Scheduler:
    def step(self):
        pass


class Painter(DiffusionPipeline):
    def __call__(self):
        for _ in range(4):
            self.scheduler.step()


def work():
    pass


reads = []
with execprof.Scope(py="__main__:work") as scope:
    for _ in range(50):
        work()
        reads.append(scope.stats().method("work").calls)
    with execprof.Scope() as inner:
        work()

painter = Painter(scheduler=Scheduler())
with execprof.Scope(engine="uprobe") as found:
    for _ in range(3):
        painter()
say(
    {
        "reads": reads,
        "inner": inner.stats().method("work").calls,
        "requests": found.stats().pipeline("Painter").calls,
        "steps": found.stats().method("scheduler.step").calls,
    }
)

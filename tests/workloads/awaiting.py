"""Requests that are coroutines or generators, and read their own clocks."""

import asyncio
import time

from pipeline_shapes import DiffusionPipeline, Model, no_grad

from serving import Clocks, serve

clocks = Clocks()


def model():
    with clocks.reading("model", "inside"):
        time.sleep(0.045)


async def remote_model():
    with clocks.reading("model", "inside"):
        await asyncio.sleep(0.045)


async def handle(way):
    with clocks.reading("handle", "inside"):
        time.sleep(0.005)
        if way == "thread":
            await asyncio.to_thread(model)
        else:
            await (asyncio.create_task(remote_model()) if way == "task" else remote_model())


def requests(way, clients):
    async def client():
        for _ in range(3):
            await handle(way)

    async def main():
        await asyncio.gather(*(client() for _ in range(clients)))

    asyncio.run(main())
    return clocks


def stream():
    for _ in range(3):
        with clocks.reading("stream", "inside"):
            time.sleep(0.002)
        yield


async def stream_later():
    for _ in range(3):
        with clocks.reading("stream", "inside"):
            await asyncio.sleep(0.002)
        yield


def consume(way):
    async def main():
        async for _ in stream_later():
            model()

    if way == "async":
        asyncio.run(main())
    else:
        for _ in stream():
            model()
    return clocks


class Previewing(DiffusionPipeline):
    @no_grad
    def __call__(self):
        for _ in range(3):
            self.unet(1)
            yield


previewing = Previewing(unet=Model())


def preview(times):
    for _ in range(times):
        for _ in previewing():
            time.sleep(0.002)


serve(globals())

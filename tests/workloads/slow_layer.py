"""A model with one slow layer among many like it, alone or in a pipeline; and a hot function."""

import sys
import time

import torch
from pipeline_shapes import DiffusionPipeline

from serving import serve

SLOW_BLOCK = 5


def spin(milliseconds):
    end = time.monotonic() + milliseconds / 1000
    while time.monotonic() < end:
        pass


class Conv(torch.nn.Module):
    milliseconds = 0

    def forward(self, x):
        spin(self.milliseconds)
        return x


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = Conv()

    def forward(self, x):
        return self.conv(x)


class Net(torch.nn.Module):
    def __init__(self, blocks):
        super().__init__()
        self.blocks = torch.nn.ModuleList(Block() for _ in range(blocks))

    def forward(self, x):
        for block in self.blocks:
            x = block(x)
        return x


class Painter(DiffusionPipeline):
    def __call__(self, x):
        return self.unet(x)


def infer(requests, milliseconds):
    net.blocks[SLOW_BLOCK].conv.milliseconds = milliseconds
    for _ in range(requests):
        model(None)


net = Net(int(sys.argv[2]))
model = Painter(unet=net) if sys.argv[1] == "pipeline" else net
serve({"infer": infer, "spin": spin})

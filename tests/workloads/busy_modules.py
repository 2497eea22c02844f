"""Threads that all run one model of many small layers, without a pause. Usage: THREADS MODULES"""

import sys
import threading

import torch

from serving import serve

WIDTH = 64
BLOCK_MODULES = 100  # its layers, and itself


def block():
    return torch.nn.Sequential(*(torch.nn.Linear(WIDTH, WIDTH) for _ in range(BLOCK_MODULES - 1)))


class Net(torch.nn.Module):
    def __init__(self, blocks):
        super().__init__()
        self.blocks = torch.nn.ModuleList(block() for _ in range(blocks))

    def forward(self, x, first):
        """Each thread has its own first block, so that all modules have soon run."""
        for number in range(len(self.blocks)):
            x = self.blocks[(first + number) % len(self.blocks)](x)
        return x


def run(first):
    with torch.inference_mode():
        while True:
            net(torch.rand(16, WIDTH), first)


threads, modules = map(int, sys.argv[1:])
torch.set_num_threads(1)
net = Net(modules // BLOCK_MODULES)
for thread in range(threads):
    threading.Thread(target=run, args=[thread * len(net.blocks) // threads], daemon=True).start()
serve({})

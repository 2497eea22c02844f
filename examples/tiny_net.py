"""A plain PyTorch model with one slow layer: the convolution of block 5 has a far larger kernel.

Run it, and it prints its PID and runs the model until it is stopped. It knows nothing of the
profiler.
"""

import os

import torch

CHANNELS = 32
KERNELS = [3, 3, 3, 3, 3, 15, 3, 3]


class Block(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, kernel: int) -> None:
        super().__init__()
        self.conv = torch.nn.Conv2d(CHANNELS, CHANNELS, kernel, padding="same")
        self.norm = torch.nn.BatchNorm2d(CHANNELS)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + self.norm(self.conv(x)).relu()


class Net(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.blocks = torch.nn.ModuleList(Block(kernel) for kernel in KERNELS)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        for block in self.blocks:
            x = block(x)
        return x


def main() -> None:
    torch.set_num_threads(1)
    net, image = Net().eval(), torch.rand(1, CHANNELS, 64, 64)
    print(os.getpid(), flush=True)
    with torch.inference_mode():
        while True:
            net(image)


if __name__ == "__main__":
    main()

"""A framework that no built-in preset knows, beside a pipeline that one does."""

from little_torch import nn
from service import generate  # noqa: F401

from serving import Counts, serve

calls = Counts()


def nothing():
    pass


class Network(nn.Module):
    def forward(self, row):
        calls[row] += 1
        for _ in range(20_000):
            nothing()

    def search(self):
        calls["component/decoder.search"] += 1


class Resampler:
    def apply(self):
        calls["resampler.apply"] += 1


class Engine:
    def __init__(self):
        self.encoder, self.decoder, self.resampler = Network(), Network(), Resampler()


class Transcriber(Engine):
    def decode(self):
        """To diffusers and MAX, this is the name of a component's method."""
        calls["to text"] += 1

    def transcribe(self):
        calls["request"] += 1
        self.resampler.apply()
        self.encoder("component/encoder")
        for _ in range(3):
            self.decoder("component/decoder")
        self.decoder.search()
        self.decode()


def transcribe(times):
    for _ in range(times):
        transcriber.transcribe()
    return calls


transcriber = Transcriber()
if __name__ == "__main__":
    serve(globals())

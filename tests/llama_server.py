"""A llama-server on loopback with a model of random weights, for the tests and the benchmark."""

import http.client
import json
import os
import socket
import subprocess
import sys
import time

from harness import PATIENCE, WORKLOADS, Child, wait_until


def write_model(path, gguf_path, *size):
    argv = [sys.executable, WORKLOADS / "random_llama.py", path, *size]
    subprocess.run(argv, env=os.environ | {"PYTHONPATH": gguf_path}, check=True)
    return path


class Server(Child):
    def __init__(self, prefix, model, *arguments, threads=1):
        with socket.create_server(("127.0.0.1", 0)) as spare:
            self.port = spare.getsockname()[1]
        argv = [f"{prefix}/bin/llama-server", "-m", model, "--host", "127.0.0.1"]
        argv += ["--port", self.port, "--threads", threads, *arguments]
        super().__init__(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def __enter__(self):
        try:
            wait_until(self.is_ready)
        except BaseException:
            self.__exit__(None, None, None)
            raise
        return self

    def is_ready(self):
        assert self.process.poll() is None, "the server has ended"
        try:
            with self.send("GET", "/health") as response:
                return response.status == 200
        except ConnectionError:
            return False

    def send(self, method, path, body=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        connection.request(method, path, body and json.dumps(body), {"Connection": "close"})
        return connection.getresponse()

    def complete(self, prompt, tokens, **options):
        """The reply, which has the server's own `usage` and `timings`."""
        body = {"prompt": prompt, "max_tokens": tokens, "temperature": 0} | options
        with self.send("POST", "/v1/completions", body) as response:
            assert response.status == 200, response.read()
            return json.load(response)

    def stream(self, prompt, tokens):
        """Yields the time at which each token comes."""
        body = {"prompt": prompt, "n_predict": tokens, "temperature": 0, "stream": True}
        with self.send("POST", "/completion", body) as response:
            for line in response:
                if line.startswith(b"data: ") and json.loads(line[6:])["content"]:
                    yield time.monotonic_ns()

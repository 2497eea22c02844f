"""A WSGI application. It answers with the PID of the worker, which has called step() thrice."""

import os


def step():
    pass


def application(environment, start_response):
    for _ in range(3):
        step()
    start_response("200 OK", [])
    return [str(os.getpid()).encode()]

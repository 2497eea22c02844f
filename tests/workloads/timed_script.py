"""A script of no framework that does nothing but call, as functions and as instances."""

from timing import serve_timed


class Adder:
    def __call__(self, a, b):
        return a + b


def fibonacci(n, add):
    return n if n < 2 else add(fibonacci(n - 1, add), fibonacci(n - 2, add))


serve_timed(lambda: fibonacci(26, Adder()), {})

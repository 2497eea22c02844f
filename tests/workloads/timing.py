"""What the benchmarks' workloads share: timing requests, with or without a profiler inside."""

import contextlib
import cProfile
import time

from serving import serve

PROFILERS = {"none": contextlib.nullcontext, "cProfile": cProfile.Profile}


def serve_timed(request, profilers, launch=lambda timed: timed(), **other_requests):
    """`launch` runs its argument to the end, in whichever thread."""

    def time_requests(count, profiler="none"):
        """The time of each. Setting a profiler up and gathering its results are left out."""
        times = []

        def timed():
            with (PROFILERS | profilers)[profiler]():
                start = time.monotonic_ns()
                request()
                times.append(time.monotonic_ns() - start)

        for _ in range(count):
            launch(timed)
        return times

    serve({"time_requests": time_requests, **other_requests})

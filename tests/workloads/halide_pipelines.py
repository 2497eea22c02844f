"""Halide pipelines: run by the JIT, or compiled ahead of time for halide_host.cpp."""

import time

import halide as hl
import numpy

from serving import serve

SIZE = 400
x, y = hl.Var("x"), hl.Var("y")
pipelines = {}


def blur(name, parallel=False):
    """One Func is on the heap for the whole run, and one for each strip of rows."""
    wave, rows, out = hl.Func("wave"), hl.Func("rows"), hl.Func(name)
    scale = hl.Param(hl.Float(32), "scale", 1.0)
    wave[x, y] = hl.sin(hl.cast(hl.Float(32), x + y) * scale)
    rows[x, y] = hl.sqrt(hl.abs(wave[x, y] + wave[x + 1, y]))
    out[x, y] = rows[x, y] + rows[x, y + 1]
    strip, row = hl.Var("strip"), hl.Var("row")
    out.split(y, strip, row, 100).vectorize(x, 16)
    wave.compute_root().vectorize(x, 16)
    rows.compute_at(out, strip)
    if parallel:
        out.parallel(strip)
    return out, scale


def target(features):
    return hl.Target("-".join(["host", *features]))


def compile_ahead(path, name, parallel, whole_target):
    out, scale = blur(name.rpartition(":")[2], parallel)
    out.compile_to_object(path, [scale], name, hl.Target(whole_target))


def compile_runtime(path, whole_target):
    hl.compile_standalone_runtime(path, hl.Target(whole_target))


def define(name, *features):
    pipelines[name] = *blur(name), target(features)


def timed(times, action):
    start = time.monotonic_ns()
    for _ in range(times):
        action()
    return time.monotonic_ns() - start


def compile_now(name):
    out, _, wanted = pipelines[name]
    return timed(1, lambda: out.compile_jit(wanted))


def realize(name, times, rows=SIZE):
    """With sizes, which first asks the pipeline for its bounds."""
    out, _, wanted = pipelines[name]
    return timed(times, lambda: out.realize([SIZE, rows], wanted))


def realize_into(name, times):
    out, _, wanted = pipelines[name]
    buffer = hl.Buffer(hl.Float(32), [SIZE, SIZE])
    return timed(times, lambda: out.realize(buffer, wanted))


def call(name, times):
    out, scale, wanted = pipelines[name]
    function = out.compile_to_callable([scale], wanted)
    buffer = hl.Buffer(numpy.zeros((SIZE, SIZE), numpy.float32))
    return timed(times, lambda: function(2.0, buffer))


def scoped():
    """Profiles itself, and looks a pipeline up by Halide's own objects."""
    import execprof

    blur("sharpen")  # so that the names of the next get a suffix
    out, _ = blur("sharpen", parallel=True)
    pipeline = hl.Pipeline(out)
    with execprof.Scope(preset="halide") as scope:
        timed(3, lambda: pipeline.realize([SIZE, SIZE], target(["profile"])))
    stats = scope.stats()
    found = [stats.pipeline(out), stats.pipeline(pipeline), stats.func(out, pipeline)]
    refused = 0
    for look_up, wrong in [
        (stats.pipeline, x),
        (stats.pipeline, hl.Pipeline()),
        (stats.func, pipeline),
        (execprof.Scope, out),
    ]:
        try:
            look_up(wrong)
        except execprof.UsageError:
            refused += 1
    return {"func": out.name(), "found": [vars(each) for each in found], "refused": refused}


def ask_bounds(name):
    out, _, wanted = pipelines[name]
    out.infer_input_bounds([SIZE, SIZE], wanted)


def throws(action):
    try:
        action()
    except getattr(hl, "HalideError", RuntimeError):
        return True
    return False


def fail_to_run(name):
    out, _, wanted = pipelines[name]
    return throws(lambda: out.realize(hl.Buffer(hl.Float(32), [SIZE, 1]), wanted))


def fail_to_compile():
    first, second = hl.Func("first"), hl.Func("second")
    first[x] = x
    second[x] = first[x]
    first.compute_at(second, y)
    return throws(lambda: second.realize([4]))


serve(globals())

"""Halide's pipelines and Funcs in a report, and the names that Halide gives them there."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ._library import UsageError


@dataclass(frozen=True, kw_only=True)
class HalideStats:
    """A Halide pipeline, or a Func of one. What is unknown is None.

    With the target feature `profile` these are Halide's own figures. Without it, only an
    ahead-of-time pipeline has any, from its calls and its heap.
    """

    name: str
    pipeline: str | None  # the one that a Func is in
    runs: int
    time_ns: int
    num_allocs: int
    memory_total: int
    memory_peak: int | None
    stack_peak: int | None
    active_threads: float | None  # the average over Halide's samples
    profiled: bool
    partial: bool  # some allocations could not be attributed, and are left out


class JitPipeline(HalideStats):
    """The JIT's pipelines share one row. This has the members of a Row that the profile gives."""

    @property
    def calls(self) -> int:
        return self.runs

    @property
    def total_ns(self) -> int:
        return self.time_ns

    @property
    def avg_ns(self) -> float:
        return self.time_ns / self.runs


def _from_profile(entry: Mapping[str, Any]) -> HalideStats:
    samples = entry["active_threads_denominator"]
    is_func = entry["func"] is not None
    return HalideStats(
        name=entry["func"] if is_func else entry["pipeline"],
        pipeline=entry["pipeline"] if is_func else None,
        runs=entry["runs"],
        time_ns=entry["time_ns"],
        num_allocs=entry["num_allocs"],
        memory_total=entry["memory_total"],
        memory_peak=entry["memory_peak"],
        stack_peak=entry["stack_peak"] if is_func else None,
        active_threads=entry["active_threads_numerator"] / samples if samples else None,
        profiled=True,
        partial=False,
    )


def _from_heaps(name: str, report: Mapping[str, Any]) -> HalideStats:
    """A pipeline has a row and a heap for each kind of request that calls it."""
    heaps = [heap for heap in report["heaps"] if heap["name"] == name]
    rows = [row for row in report["methods"] if row["name"] == name]
    peaks = [heap["peak_bytes"] for heap in heaps]
    partial = any(heap["partial"] for heap in heaps)
    return HalideStats(
        name=name,
        pipeline=None,
        runs=sum(row["calls"] for row in rows),
        time_ns=sum(row["total_ns"] for row in rows),
        num_allocs=sum(heap["allocations"] for heap in heaps),
        memory_total=sum(heap["bytes"] for heap in heaps),
        memory_peak=None if partial or None in peaks else max(peaks),
        stack_peak=None,
        active_threads=None,
        profiled=False,
        partial=partial,
    )


def from_json(report: Mapping[str, Any]) -> tuple[HalideStats, ...]:
    """Each pipeline comes before its Funcs."""
    profiled = {entry["pipeline"] for entry in report["halide_profile"]}
    others = sorted({heap["name"] for heap in report["heaps"]} - profiled)
    return (
        *map(_from_profile, report["halide_profile"]),
        *(_from_heaps(name, report) for name in others),
    )


def _is_halides(value: object, kind: str) -> bool:
    """Whether it is of that class of Halide's, which need not be installed."""
    return any(
        base.__name__ == kind and base.__module__.partition(".")[0] == "halide"
        for base in type(value).__mro__
    )


def func_name(func: Any) -> str:
    if isinstance(func, str):
        return func
    if not _is_halides(func, "Func"):
        raise UsageError(f"expected a name or a halide.Func, not a {type(func).__name__}")
    return str(func.name())


def pipeline_name(pipeline: Any) -> str:
    """The JIT names a pipeline after its first output, made fit to be a symbol."""
    if isinstance(pipeline, str):
        return pipeline
    if _is_halides(pipeline, "Pipeline"):
        if not pipeline.defined():
            raise UsageError("this halide.Pipeline is undefined; give one that has outputs")
        pipeline = pipeline.outputs()[0]
    if not _is_halides(pipeline, "Func"):
        raise UsageError(
            f"expected a name, a halide.Func or a halide.Pipeline, not a {type(pipeline).__name__}"
        )
    return re.sub(r"[^A-Za-z0-9]", "_", pipeline.name())

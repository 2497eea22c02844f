"""A report as dataclasses. Their members are those of its JSON, as in docs/formats.md."""

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from . import _halide
from ._halide import HalideStats
from ._library import UsageError

_NAMES_LISTED = 40
_NEEDS_PROFILE = ". Halide names its Funcs and JIT pipelines only with the target feature profile"
_Record = TypeVar("_Record", "Settled", "Row", "Function", "SyncSite", "Summary")


@dataclass(frozen=True, kw_only=True)
class Settled:
    """A stage's time with the GPU work that it caused."""

    status: str
    low_ns: int
    high_ns: int | None
    estimate_ns: int | None
    error_ns: int | None


@dataclass(frozen=True, kw_only=True)
class Row:
    name: str
    pipeline: str | None
    coverage: str
    calls: int
    total_ns: int
    self_ns: int
    min_ns: int
    p50_ns: int
    p99_ns: int
    max_ns: int
    open_calls: int
    open_ns: int
    overhead_ns: int
    cuda_wait_ns: int
    launches: int | None  # like the next two, None for a module below a root, under CUDA
    bytes_to_device: int | None
    bytes_to_host: int | None
    settled: Settled | None
    suspended_ns: int
    sampled_ns: int

    @property
    def avg_ns(self) -> float:
        return (self.total_ns - self.sampled_ns) / self.calls if self.calls else 0.0


@dataclass(frozen=True, kw_only=True)
class AotPipeline(Row, HalideStats):
    """The row of a Halide pipeline that was compiled ahead of time, with its statistics."""


@dataclass(frozen=True, kw_only=True)
class Function:
    """A function that sampling has found. Its total is right to within error_ns, at 95%."""

    name: str
    module: str | None
    file: str | None
    line: int | None
    samples: int
    total_ns: int
    self_ns: int
    error_ns: int


@dataclass(frozen=True, kw_only=True)
class SyncSite:
    """A place that waits for the GPU. Its stage is the innermost row around it."""

    stage: str | None
    call: str
    function: str | None
    file: str | None
    line: int | None
    calls: int
    wait_ns: int


@dataclass(frozen=True, kw_only=True)
class Summary:
    total_ns: int
    ops_ns: int
    other_ns: int
    framework_tax: float | None
    tax_uncertainty: float | None
    requests: int
    coverage: str
    samples: int
    sampled_ns: int


def _build(kind: type[_Record], members: Mapping[str, Any]) -> _Record:
    return kind(**{field.name: members[field.name] for field in dataclasses.fields(kind)})


def _rows(table: list[dict[str, Any]]) -> tuple[Row, ...]:
    return tuple(
        _build(Row, row | {"settled": row["settled"] and _build(Settled, row["settled"])})
        for row in table
    )


def _list_names(names: Iterable[str]) -> str:
    unique = list(dict.fromkeys(names))
    more = f" and {len(unique) - _NAMES_LISTED} more" if len(unique) > _NAMES_LISTED else ""
    return (", ".join(unique[:_NAMES_LISTED]) or "none") + more


def _check_names(name: object, within: object) -> None:
    for value in (name,) if within is None else (name, within):
        if not isinstance(value, str):
            raise UsageError(f"expected a name, not a {type(value).__name__}")


def _find(rows: tuple[Row, ...], name: str, pipeline: str | None) -> Row:
    _check_names(name, pipeline)
    for row in rows:
        if row.name == name and pipeline in (None, row.pipeline):
            return row
    names = _list_names(row.name for row in rows)
    raise KeyError(f"no row {name}{f' in {pipeline}' if pipeline else ''}; there are: {names}")


@dataclass(frozen=True, kw_only=True)
class Stats:
    """The numbers at one moment. The look-ups raise KeyError for what is not there."""

    duration_ns: int
    components: tuple[Row, ...]
    methods: tuple[Row, ...]
    cuda: tuple[Row, ...]
    modules: tuple[Row, ...]
    functions: tuple[Function, ...]
    sync_sites: tuple[SyncSite, ...]
    halide: tuple[HalideStats, ...]
    summary: Summary
    notes: tuple[str, ...]
    json: Mapping[str, Any] = dataclasses.field(repr=False, compare=False)  # the whole report

    @classmethod
    def _from_json(cls, report: Mapping[str, Any]) -> "Stats":
        return cls(
            duration_ns=report["duration_ns"],
            components=_rows(report["components"]),
            methods=_rows(report["methods"]),
            cuda=_rows(report["cuda"]),
            modules=_rows(report["modules"]),
            functions=tuple(_build(Function, each) for each in report["functions"]),
            sync_sites=tuple(_build(SyncSite, site) for site in report["sync_sites"]),
            halide=_halide.from_json(report),
            summary=_build(Summary, report["summary"]),
            notes=tuple(report["notes"]),
            json=report,
        )

    def component(self, name: str, pipeline: str | None = None) -> Row:
        """Find a component. Without a pipeline, find the one of that name with the most time."""
        return _find(self.components, name, pipeline)

    def method(self, name: str, pipeline: str | None = None) -> Row:
        """Find a method, as component() does."""
        return _find(self.methods, name, pipeline)

    def module(self, path: str, pipeline: str | None = None) -> Row:
        """Find a module by its path, such as unet.mid_block."""
        return _find(self.modules, path, pipeline)

    def function(self, name: str, module: str | None = None) -> Function:
        """Find a function by its qualified name. Without a module, find the hottest."""
        _check_names(name, module)
        for function in self.functions:
            if function.name == name and module in (None, function.module):
                return function
        names = _list_names(function.name for function in self.functions)
        raise KeyError(
            f"no sample of {name}{f' in {module}' if module else ''}; there are: {names}"
        )

    def pipeline(self, name: object) -> Any:
        """Find the Row of a pipeline's requests.

        A Halide pipeline may also be given as its Func or Pipeline, and gives HalideStats. If it
        was compiled ahead of time, that is the Row of its calls too.
        """
        name = _halide.pipeline_name(name)
        for branch in self.json["tree"]:
            if branch["pipeline"] == name:
                return self.method(branch["name"], name)
        pipelines = {each.name: each for each in self.halide if each.pipeline is None}
        row = next((row for row in self.methods if row.name == name), None)
        if name in pipelines and row:
            return AotPipeline(**vars(pipelines[name]) | vars(row))
        if name in pipelines:
            return _halide.JitPipeline(**vars(pipelines[name]))
        if row:
            return row
        names = [*pipelines, *(row.pipeline or row.name for row in self.methods)]
        hint = _NEEDS_PROFILE if "Halide JIT run" in names and not pipelines else ""
        raise KeyError(f"no pipeline {name}; there are: {_list_names(names)}{hint}")

    def func(self, name: object, pipeline: object = None) -> HalideStats:
        """Find a Func of a profiled Halide pipeline. Either may be a name, or Halide's object.

        "blur" also finds "blur$1". Of several, find the one with the most time.
        """
        is_text = isinstance(name, str)
        name = _halide.func_name(name)
        pipeline = None if pipeline is None else _halide.pipeline_name(pipeline)
        funcs = [
            each for each in self.halide if each.pipeline and pipeline in (None, each.pipeline)
        ]
        found = [each for each in funcs if each.name == name]
        if is_text and not found:
            found = [each for each in funcs if each.name.startswith(f"{name}$")]
        if found:
            return max(found, key=lambda each: each.time_ns)
        hint = ". An inlined Func has no figures" if funcs else _NEEDS_PROFILE
        raise KeyError(
            f"no Func {name}{f' in {pipeline}' if pipeline else ''}; "
            f"there are: {_list_names(each.name for each in funcs)}{hint}"
        )

"""A report as dataclasses. Their members are those of its JSON, as in docs/formats.md."""

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

_NAMES_LISTED = 40
_Record = TypeVar("_Record", "Settled", "Row", "Function", "SyncSite", "Summary")


@dataclass(frozen=True, kw_only=True)
class Settled:
    """A stage's time with the GPU work that it caused."""

    status: str
    low_ns: int
    high_ns: int | None
    estimate_ns: int | None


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


def _find(rows: tuple[Row, ...], name: str, pipeline: str | None) -> Row:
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
        for function in self.functions:
            if function.name == name and module in (None, function.module):
                return function
        names = _list_names(function.name for function in self.functions)
        raise KeyError(
            f"no sample of {name}{f' in {module}' if module else ''}; there are: {names}"
        )

    def pipeline(self, name: str) -> Row:
        """Find the row of a pipeline's requests. A Halide pipeline is a method of that name."""
        for branch in self.json["tree"]:
            if branch["pipeline"] == name:
                return self.method(branch["name"], name)
        return self.method(name)

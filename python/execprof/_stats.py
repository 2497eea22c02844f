"""A report as dataclasses. Their members are those of its JSON, which docs/report.md defines."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

_Record = TypeVar("_Record", "Settled", "Row", "SyncSite", "Summary")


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
    launches: int
    bytes_to_device: int
    bytes_to_host: int
    settled: Settled | None

    @property
    def avg_ns(self) -> float:
        return self.total_ns / self.calls if self.calls else 0.0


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


def _build(kind: type[_Record], members: Mapping[str, Any]) -> _Record:
    return kind(**{field.name: members[field.name] for field in dataclasses.fields(kind)})


def _rows(table: list[dict[str, Any]]) -> tuple[Row, ...]:
    return tuple(
        _build(Row, row | {"settled": row["settled"] and _build(Settled, row["settled"])})
        for row in table
    )


def _find(rows: tuple[Row, ...], name: str, pipeline: str | None) -> Row:
    for row in rows:
        if row.name == name and pipeline in (None, row.pipeline):
            return row
    names = ", ".join(dict.fromkeys(row.name for row in rows)) or "none"
    raise KeyError(f"no row {name}{f' in {pipeline}' if pipeline else ''}; there are: {names}")


@dataclass(frozen=True, kw_only=True)
class Stats:
    """The numbers at one moment. The look-ups raise KeyError for what is not there."""

    duration_ns: int
    components: tuple[Row, ...]
    methods: tuple[Row, ...]
    cuda: tuple[Row, ...]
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
            sync_sites=tuple(_build(SyncSite, site) for site in report["sync_sites"]),
            summary=_build(Summary, report["summary"]),
            notes=tuple(report["notes"]),
            json=report,
        )

    def component(self, name: str, pipeline: str | None = None) -> Row:
        """Without a pipeline, the longest of that name."""
        return _find(self.components, name, pipeline)

    def method(self, name: str, pipeline: str | None = None) -> Row:
        """Likewise."""
        return _find(self.methods, name, pipeline)

    def pipeline(self, name: str) -> Row:
        """The row of its requests. A Halide pipeline is a method of that name."""
        for branch in self.json["tree"]:
            if branch["pipeline"] == name:
                return self.method(branch["name"], name)
        return self.method(name)

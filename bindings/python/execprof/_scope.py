"""execprof_scope, as a context manager."""

import contextlib
import ctypes
import json
import os
import threading
import weakref
from collections.abc import Iterable
from typing import Literal, SupportsIndex

from . import _library
from ._library import UsageError
from ._stats import Stats

# In the order of their enums.
_FORMATS = ("text", "json", "csv", "html", "folded")
_UNITS = ("ms", "us", "s", "cycles")


def _encode(text: str | os.PathLike[str] | None) -> bytes | None:
    if not isinstance(text, str | bytes | os.PathLike | None):
        raise UsageError(f"expected text, not a {type(text).__name__}")
    if text is not None and b"\0" in os.fsencode(text):
        raise UsageError(f"{text!r} has a NUL in it; leave that out")
    return None if text is None else os.fsencode(text)


def _encode_all(texts: str | Iterable[str]) -> "ctypes.Array[ctypes.c_char_p]":
    if isinstance(texts, str) or not isinstance(texts, Iterable):
        texts = [texts]
    encoded = [_encode(text) for text in texts]
    return (ctypes.c_char_p * (len(encoded) + 1))(*encoded)


class _Snapshot:
    def __init__(self, scope: int) -> None:
        library = _library.load()
        self._handle = _library.call(library.execprof_scope__snapshot, scope)
        weakref.finalize(self, library.execprof_snapshot__free, self._handle)

    def format(self, format: str, unit: str) -> str:
        library = _library.load()
        text = library.execprof_snapshot__format(
            self._handle, _FORMATS.index(format), _UNITS.index(unit)
        )
        if not text:
            raise MemoryError
        try:
            return ctypes.string_at(text).decode()
        finally:
            library.free(text)


class Scope:
    """Traces a process, by default this one, from now until it is closed. That takes root.

    The arguments are those of the command's flags. Scopes nest: one that asks for nothing but the
    process, or for the same as one that is open, shares its probes and counts from its own opening.
    The last to close detaches, and prints the report if any has asked. Any thread may use a scope.
    """

    def __init__(
        self,
        pid: int | None = None,
        *,
        preset: str | os.PathLike[str] | None = None,
        py: str | Iterable[str] = (),
        native: str | Iterable[str] = (),
        engine: Literal["auto", "uprobe", "watch", "sample"] | None = None,
        cuda: Literal["all", "waits"] | None = None,
        tensor_ops: bool = False,
        print_report: bool = False,
    ) -> None:
        if not isinstance(pid, SupportsIndex | None):
            raise UsageError(f"a {type(pid).__name__} is no process ID; give none for this process")
        if pid is not None and not 0 < pid < 2**31:
            raise UsageError(f"{pid} is no process ID; give none for this process")
        library = _library.load()
        options = _library.Options(
            size=ctypes.sizeof(_library.Options),
            pid=pid or 0,
            preset=_encode(preset),
            py=_encode_all(py),
            native=_encode_all(native),
            engine=_encode(engine),
            cuda=_encode(cuda),
            tensor_ops=tensor_ops,
        )
        flags = _library.PRINT_REPORT if print_report else 0
        self._handle = _library.call(library.execprof_scope__open, options, flags)
        self._abandon = weakref.finalize(self, library.execprof_scope__close, self._handle, None)
        self._lock = threading.Lock()
        self._last: _Snapshot | None = None

    def __enter__(self) -> "Scope":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with contextlib.suppress(*[_library.Error] if kind else []):  # the block's own comes first
            self.close()

    def close(self) -> None:
        """Stop counting; stats() still works. Raise Error if nothing asked for ever turned up."""
        with self._lock:
            if not self._abandon.detach():
                return
            try:
                with contextlib.suppress(UsageError):  # a fork has no numbers
                    self._last = _Snapshot(self._handle)
            finally:
                _library.call(_library.load().execprof_scope__close, self._handle)

    def _snapshot(self) -> _Snapshot:
        with self._lock:
            if self._abandon.alive:
                return _Snapshot(self._handle)
            if not self._last:
                raise UsageError("this scope was closed without numbers; open one in this process")
            return self._last

    def stats(self) -> Stats:
        """Return the statistics of every call that has ended since the scope was opened."""
        return Stats._from_json(json.loads(self.report("json")))

    def report(
        self,
        format: Literal["text", "json", "csv", "html", "folded"] = "text",
        unit: Literal["ms", "us", "s", "cycles"] = "ms",
    ) -> str:
        """Return the report, as the command would print it."""
        if format not in _FORMATS or unit not in _UNITS:
            raise UsageError(f"expected a format of {_FORMATS} and a unit of {_UNITS}")
        return self._snapshot().format(format, unit)

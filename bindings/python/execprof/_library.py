"""libexecprof through ctypes: the part of execprof.h that a scope needs."""

import ctypes
import functools
from collections.abc import Callable
from ctypes import POINTER, c_bool, c_char, c_char_p, c_int, c_size_t, c_uint, c_void_p
from pathlib import Path
from typing import Any

SONAME = "libexecprof.so.0"
PRINT_REPORT = 1


class Error(Exception):
    """The library has failed. The message gives the cause and the remedy."""


class UsageError(Error, ValueError):
    """The arguments are wrong, whatever the process."""


class _Error(ctypes.Structure):
    _fields_ = [("usage", c_bool), ("message", c_char * 1023)]


class Options(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("pid", c_int),
        ("program", c_char_p),
        ("preset", c_char_p),
        ("py", POINTER(c_char_p)),
        ("native", POINTER(c_char_p)),
        ("engine", c_char_p),
        ("cuda", c_char_p),
        ("tensor_ops", c_bool),
    ]


# The result, and then the parameters.
_PROTOTYPES: dict[str, list[Any]] = {
    "execprof_scope__open": [c_void_p, POINTER(Options), c_uint, POINTER(_Error)],
    "execprof_scope__snapshot": [c_void_p, c_void_p, POINTER(_Error)],
    "execprof_scope__close": [c_int, c_void_p, POINTER(_Error)],
    "execprof_snapshot__format": [c_void_p, c_void_p, c_int, c_int],
    "execprof_snapshot__free": [None, c_void_p],
    "free": [None, c_void_p],
}


@functools.cache
def load() -> ctypes.CDLL:
    """Load the wheel's own copy of the library, or else the system's."""
    bundled = Path(__file__).with_name(SONAME)
    try:
        library = ctypes.CDLL(str(bundled) if bundled.exists() else SONAME)
    except OSError as cause:
        remedy = "the wheel again" if bundled.exists() else "it with make install"
        raise Error(f"cannot load {SONAME}: {cause}; install {remedy}") from None
    for name, (result, *parameters) in _PROTOTYPES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, parameters
    return library


def call(function: Callable[..., int | None], *arguments: object) -> int:
    """Call a function whose last parameter is an error, and raise if it returns NULL or -1."""
    error = _Error()
    result = function(*arguments, ctypes.byref(error))
    if result is None or result == -1:
        raise (UsageError if error.usage else Error)(error.message.decode())
    return result

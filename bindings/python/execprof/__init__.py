"""Statistics of an inference pipeline, from code.

with execprof.Scope() as scope:  # this process, or Scope(pid)
    pipeline(prompt)
print(scope.stats().component("component/unet").total_ns)
"""

from ._halide import HalideStats
from ._library import Error, UsageError
from ._scope import Scope
from ._stats import Function, Row, Settled, Stats, Summary, SyncSite

__all__ = [
    "Error",
    "Function",
    "HalideStats",
    "Row",
    "Scope",
    "Settled",
    "Stats",
    "Summary",
    "SyncSite",
    "UsageError",
]

"""Says where this process's GPU memory is, and whether it is a leak.

The process must have been started with the library preloaded. See gpumemtrace-python(7).
"""

from __future__ import annotations

from ._errors import Error, NotTracedError
from ._library import is_loaded, mark
from ._live_blocks import LeakError, Leftover, no_leaks
from ._preload import library_path
from ._report import Report, report

__all__ = [
    "Error",
    "LeakError",
    "Leftover",
    "NotTracedError",
    "Report",
    "is_loaded",
    "library_path",
    "mark",
    "no_leaks",
    "report",
]

"""What the module raises."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ._leftovers import Leftover

HOW_TO_TRACE = """\
this process is not traced. The library has to be loaded when the process starts:
    a script     gpumemtrace run -- python script.py
    any command  LD_PRELOAD=$(gpumemtrace --library) COMMAND
    pytest       pytest --gpumemtrace
    a notebook   python -m gpumemtrace.kernel install, then choose that kernel"""


class Error(RuntimeError):
    """gpumemtrace could not do what was asked."""

    __module__ = "gpumemtrace"


class NotTracedError(Error):
    """The process was started without the library."""

    __module__ = "gpumemtrace"

    def __init__(self, message: str = HOW_TO_TRACE) -> None:
        super().__init__(message)


class LeakError(AssertionError):
    """A block under no_leaks() left memory behind."""

    __module__ = "gpumemtrace"

    def __init__(self, message: str, leftovers: Sequence[Leftover] = ()) -> None:
        super().__init__(message)
        self.leftovers = list(leftovers)

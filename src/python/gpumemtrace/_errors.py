"""The errors that any part of the package may raise."""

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

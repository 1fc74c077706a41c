"""Finds the library and the command, and starts a process again with the library loaded."""

from __future__ import annotations

import os
import signal
import sys
from typing import NoReturn

from ._errors import Error

PACKAGE = os.path.dirname(os.path.abspath(__file__))
LIBRARY = "libgpumemtrace.so"


def command_path() -> str:
    """The package's own command, or else the one that the library would run."""
    own = os.path.join(PACKAGE, "bin", "gpumemtrace")
    if os.path.exists(own):
        return own
    import shutil

    found = os.environ.get("GPUMEMTRACE_COMMAND") or shutil.which("gpumemtrace")
    if not found:
        raise Error(f"the gpumemtrace command is neither at {own} nor on the PATH")
    return found


def run_command(*arguments: str, command: str | None = None) -> bytes:
    """What it printed."""
    import subprocess

    environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    environment.pop("GPUMEMTRACE_JUNIT", None)
    argv = [command or command_path(), *arguments]
    try:
        done = subprocess.run(argv, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError as error:
        raise Error(f"cannot run {argv[0]}: {error.strerror}") from None
    if done.returncode:
        message = done.stderr.decode(errors="replace").strip().removeprefix("gpumemtrace: ")
        raise Error(message or f"{argv[0]} exited with status {done.returncode}")
    return done.stdout


def library_path() -> str:
    """The file to put in LD_PRELOAD."""
    own = os.path.join(PACKAGE, "lib", LIBRARY)
    return own if os.path.exists(own) else os.fsdecode(run_command("--library")).removesuffix("\n")


def original_environment() -> dict[str, str]:
    """As the process got it: Python adds LC_CTYPE in the C locale, and plugins add their own."""
    try:
        with open("/proc/self/environ", "rb") as file:
            pairs = [os.fsdecode(entry).partition("=") for entry in file.read().split(b"\0")]
    except OSError:
        return dict(os.environ)
    return {name: value for name, equals, value in pairs if name and equals}


def with_library(environment: dict[str, str]) -> dict[str, str]:
    """The same with the library preloaded, by the rules of `gpumemtrace run`."""
    result = dict(environment)

    def add(variable: str, item: str, first: bool) -> None:
        items = [item, result.get(variable, "")]
        result[variable] = ":".join(filter(None, items if first else items[::-1]))

    path = library_path()
    if ":" in path:
        raise Error(f"{path}: LD_PRELOAD cannot hold a path with a colon")
    if " " in path:
        folder, path = os.path.split(path)
        add("LD_LIBRARY_PATH", folder, first=False)
    add("LD_PRELOAD", path, first="asan" not in result.get("LD_PRELOAD", ""))
    add("ASAN_OPTIONS", "verify_asan_link_order=0", first=True)
    return result


def execute(path: str, argv: list[str], environment: dict[str, str]) -> NoReturn:
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
    # Python ignores these two, and a program would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(path, argv, environment)
    except OSError as error:
        raise Error(f"cannot run {path}: {error.strerror}") from None

"""pytest --gpumemtrace. Every run of pytest loads this, and without the flag it does nothing."""

from __future__ import annotations

import os
import sys
from collections.abc import Generator

import pytest

from ._errors import Error
from ._library import is_loaded
from ._preload import execute, original_environment, with_library

RESTARTED = "_GPUMEMTRACE_RESTARTED"

CANNOT_RESTART = """\
pytest is running inside another program, so it cannot restart with the library loaded.
Start that program with
    LD_PRELOAD=$(gpumemtrace --library)"""


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("gpumemtrace")
    group.addoption(
        "--gpumemtrace",
        action="store_true",
        help="fail tests that leave GPU memory behind, or exceed their marker's max_peak",
    )
    group.addoption(
        "--gpumemtrace-allow",
        default="0",
        metavar="SIZE",
        help="GPU memory that each test may leave behind, such as 1M (default: 0)",
    )


def _restart() -> None:
    if os.environ.get(RESTARTED) == str(os.getpid()):
        raise Error(f"the loader did not preload the library into {sys.executable}")
    script = sys.argv[0].removesuffix(f"{os.sep}__main__.py")
    if os.path.basename(script) not in ("pytest", "py.test", "pytest-3", "py.test-3"):
        raise Error(CANNOT_RESTART)
    with open("/proc/self/cmdline", "rb") as file:
        arguments = list(map(os.fsdecode, file.read().split(b"\0")[1:-1]))
    environment = {"GPUMEMTRACE_QUIET": "1", **original_environment(), RESTARTED: str(os.getpid())}
    execute(sys.executable, [sys.executable, *arguments], with_library(environment))


def _ensure_loaded() -> None:
    try:
        if not is_loaded():
            _restart()
    except Error as error:
        raise pytest.UsageError(f"--gpumemtrace: {error}") from None


# This comes before output is captured, and before any conftest.py has imported a framework.
@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, None, None]:
    if early_config.known_args_namespace.gpumemtrace:
        _ensure_loaded()
    yield


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "gpumemtrace(max_peak=SIZE, allow=SIZE): with --gpumemtrace, the most live GPU memory that "
        "the test may add while it runs, and how much it may leave behind (True for any amount)",
    )
    if not config.getoption("gpumemtrace"):
        return
    if not is_loaded():
        raise pytest.UsageError(
            "--gpumemtrace: the plugin was loaded too late to preload the library. Install it with "
            "pip, or name it with -p gpumemtrace.pytest_plugin."
        )
    from ._checker import Checker

    config.pluginmanager.register(Checker(config), "gpumemtrace-checker")

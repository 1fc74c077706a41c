from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path

import pytest
from harness import COMMAND, LIBRARY, PROGRAMS, SIMULATOR, Lab

PYTHON_VERSIONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14"]


@pytest.fixture(scope="session", autouse=True)
def _built() -> None:
    for path in (LIBRARY, COMMAND, SIMULATOR / "libcuda.so.1", PROGRAMS / "host"):
        if not path.exists():
            pytest.exit(f"{path} is missing: build first, or set GPUMEMTRACE_BUILD", returncode=2)


@pytest.fixture
def lab(tmp_path: Path) -> Lab:
    return Lab(tmp_path)


@pytest.fixture(scope="session")
def pythons() -> dict[str, str]:
    """The interpreters in GPUMEMTRACE_TEST_PYTHONS and the running one, by version."""
    found = {}
    for path in [sys.executable, *os.environ.get("GPUMEMTRACE_TEST_PYTHONS", "").split(":")]:
        if path and os.access(path, os.X_OK):
            question = "import sys; print(*sys.version_info[:2], sep='.')"
            found[subprocess.check_output([path, "-c", question], text=True).strip()] = path
    return found


@pytest.fixture(params=PYTHON_VERSIONS)
def python(request: pytest.FixtureRequest, pythons: dict[str, str]) -> str:
    """Each supported CPython in turn."""
    if request.param not in pythons:
        pytest.skip(f"CPython {request.param} is not in GPUMEMTRACE_TEST_PYTHONS")
    return pythons[request.param]


@pytest.fixture(params=["shared", "static"])
def runtime(request: pytest.FixtureRequest) -> str:
    """Each way of linking the CUDA runtime in turn."""
    return str(request.param)


@pytest.fixture(params=["auto", "libgcc"])
def unwinder(request: pytest.FixtureRequest) -> dict[str, str]:
    """The environment for each unwinder in turn."""
    return {"GPUMEMTRACE_UNWINDER": request.param}

from __future__ import annotations

import os

import pytest
from harness import Lab
from runtimes import BUILT, JULIAS, RSCRIPTS, Runtime, install_julia, install_r


@pytest.fixture(scope="session", autouse=True)
def _built():
    if not (BUILT / "deep_host").exists():
        pytest.exit(f"{BUILT} is missing: build first, or set GPUMEMTRACE_BUILD", returncode=2)


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


def present(program, name):
    if not program or not os.access(program, os.X_OK):
        pytest.skip(f"{name} is not installed: run tests/languages/install")
    return program


@pytest.fixture(scope="session", params=JULIAS)
def julia_installation(request, tmp_path_factory):
    program = present(JULIAS[request.param], f"Julia {request.param}")
    return install_julia(program, tmp_path_factory.mktemp("depot"))


@pytest.fixture(scope="session", params=RSCRIPTS)
def r_installation(request, tmp_path_factory):
    program = present(RSCRIPTS[request.param], f"R ({request.param})")
    return install_r(program, tmp_path_factory.mktemp("library"))


@pytest.fixture
def julia(lab, julia_installation):
    return Runtime(lab, julia_installation)


@pytest.fixture
def r(lab, r_installation):
    return Runtime(lab, r_installation)

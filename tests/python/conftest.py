import functools
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GPUMEMTRACE_BUILD", ROOT / "build")).resolve()
PYTHONS = (os.environ.get("GPUMEMTRACE_TEST_PYTHONS") or sys.executable).split(":")
# Apart from the others, since conda's interpreters would load its libtorch and not the simulator's.
FRAMEWORK_PYTHON = os.environ.get("GPUMEMTRACE_TEST_TORCH") or sys.executable
PRELUDE = "import gc, sys\nfrom scenario import Array, expect, leak, search, trap\n"


def built(name):
    path = BUILD / "src" / name
    assert path.exists(), f"{path} is missing: build first, or set GPUMEMTRACE_BUILD"
    return path


@functools.cache
def python_with(*modules):
    question = f"import importlib.util as u, sys; sys.exit(not all(map(u.find_spec, {modules})))"
    for python in (FRAMEWORK_PYTHON, sys.executable, *PYTHONS):
        if subprocess.run([python, "-c", question], check=False).returncode == 0:
            return python
    return None


def runner(python, folder, prelude):
    env = {
        "PYTHONPATH": str(Path(__file__).parent),
        "HOLDERS_TEXT": str(built("python/holders.py")),
    }

    def run(script, **modules):
        for name, text in {**modules, "main": script}.items():
            (folder / f"{name}.py").write_text(prelude + textwrap.dedent(text), encoding="utf-8")
        result = subprocess.run(
            [python, "-B", "-W", "always", "-W", "ignore::ResourceWarning", "main.py"],
            cwd=folder,
            env={**os.environ, **env},
            capture_output=True,
            text=True,
            timeout=600,
            check=False,
        )
        assert result.returncode == 0, result.stderr
        assert result.stdout + result.stderr == ""

    return run


@pytest.fixture(params=PYTHONS)
def python(request):
    return request.param


@pytest.fixture
def run(python, tmp_path):
    """Runs a script, which must pass its own assertions and print nothing."""
    return runner(python, tmp_path, PRELUDE)


def runner_with(folder, *modules):
    python = python_with(*modules)
    if not python:
        pytest.skip(f"no interpreter, GPUMEMTRACE_TEST_TORCH included, has {' and '.join(modules)}")
    return runner(python, folder, f"{PRELUDE}import {modules[0]}\n")


@pytest.fixture
def run_torch(tmp_path):
    return runner_with(tmp_path, "torch", "numpy")  # Without NumPy, importing torch warns.


@pytest.fixture
def run_cupy(tmp_path):
    return runner_with(tmp_path, "cupy")


@pytest.fixture(scope="session")
def command():
    return built("gpumemtrace")

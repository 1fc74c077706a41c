import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

PYTHONS = (os.environ.get("GPUMEMTRACE_TEST_PYTHONS") or sys.executable).split(":")
PRELUDE = "import gc, sys\nfrom scenario import Array, expect, leak, search, trap\n"


def runner(python, folder, prelude):
    def run(script, **modules):
        for name, text in {**modules, "main": script}.items():
            (folder / f"{name}.py").write_text(prelude + textwrap.dedent(text), encoding="utf-8")
        result = subprocess.run(
            [python, "-B", "-W", "always", "-W", "ignore::ResourceWarning", "main.py"],
            cwd=folder,
            env={**os.environ, "PYTHONPATH": str(Path(__file__).parent)},
            capture_output=True,
            text=True,
            timeout=600,
            check=False,
        )
        assert result.returncode == 0, result.stderr
        assert result.stdout + result.stderr == ""

    return run


@pytest.fixture(params=PYTHONS)
def run(request, tmp_path):
    """Runs a script, which must pass its own assertions and print nothing."""
    return runner(request.param, tmp_path, PRELUDE)


@pytest.fixture
def run_torch(tmp_path):
    pytest.importorskip("torch")
    pytest.importorskip("numpy")  # Without it, importing torch warns.
    return runner(sys.executable, tmp_path, PRELUDE + "import torch\n")


@pytest.fixture
def run_cupy(tmp_path):
    pytest.importorskip("cupy")
    return runner(sys.executable, tmp_path, PRELUDE + "import cupy\n")

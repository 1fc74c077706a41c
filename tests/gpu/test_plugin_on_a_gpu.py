"""pytest --gpumemtrace on the PyTorch suite in suite/."""

import re
import shutil
import sys

import pytest
from harness import COMMAND, find_marks
from machine import HERE, require


@pytest.mark.parametrize("workers", [0, 2])
def test_the_one_leaking_test_is_named(gpu, workers):
    require("torch", "xdist")
    suite = HERE / "suite" / "test_torch_suite.py"
    shutil.copy(suite, gpu.folder)
    env = {
        "PYTHONPATH": HERE.parents[1] / "src/python",
        "GPUMEMTRACE_COMMAND": COMMAND,
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1,
    }
    plugins = ["-p", "gpumemtrace.pytest_plugin", "-p", "xdist.plugin"]
    argv = [sys.executable, "-m", "pytest", *plugins, "--gpumemtrace", f"-n{workers}"]
    run = gpu.run(*argv, env=env, library=None, status=1, marks=find_marks(suite))
    named = re.findall(r"^(LEAKED|FAILED|ERROR) \S+::(\S+)", run.stdout, re.MULTILINE)
    assert named == [("LEAKED", "test_remembers_its_output")], run.stdout
    assert f"{run.where('leak')} in test_remembers_its_output left 450 KiB" in run.stdout
    assert "held by  test_torch_suite.HISTORY[0]" in run.stdout

import importlib.util
import os
import sys
import textwrap
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import BUILD, COMMAND, Lab, find_marks

ROOT = Path(__file__).resolve().parents[2]

PRELUDE = """\
import ctypes, gc, os, sys
import gpumemtrace, simgpu, simtorch
from simgpu import MIB
from operations import matmul, tensor
"""

OPERATIONS = f"""\
import ctypes, simtorch
def tensor(mib, **options):
    return simtorch.empty(mib << 18, **options)
def matmul():
    library = ctypes.CDLL({str(BUILD / "tests/packaging/libtorch_cuda.so")!r})
    library.matmul(simtorch._library.simtorch_empty)
"""


class Checkout(Lab):
    """Has the Python package from the source tree, and the command on the PATH."""

    def environment(self, library, kernel, old_driver):
        env = super().environment(library, kernel, old_driver)
        env["PYTHONPATH"] += f":{ROOT / 'src/python'}:{self.folder / 'site-packages'}"
        env["PATH"] = f"{COMMAND.parent}:{env['PATH']}"
        return env

    def write(self, name, source):
        path = self.folder / name
        path.write_text(PRELUDE + textwrap.dedent(source), encoding="utf-8")
        return path

    def program(self, source, python=sys.executable, **options):
        path = self.write("program.py", source)
        return self.run(python, path, marks=find_marks(path), **options)

    def pytest(self, source, *arguments, status=0, **options):
        """Runs it with no preload. The result has `problems`: a text for each test with one."""
        path = self.write("test_it.py", "import pytest\n" + textwrap.dedent(source))
        results = self.folder / "results.xml"
        argv = ["-m", "pytest", "-p", "gpumemtrace.pytest_plugin", f"--junitxml={results}"]
        options = {"library": None, "marks": find_marks(path), "status": status, **options}
        run = self.run(sys.executable, *argv, *arguments, **options)
        cases = ElementTree.parse(results).iter("testcase") if results.exists() else ()
        run.problems = {
            case.get("name"): problem.text
            for case in cases
            for problem in case
            if problem.tag in ("failure", "error")
        }
        return run


@pytest.fixture
def checkout(tmp_path):
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages" / "operations.py").write_text(OPERATIONS)
    return Checkout(tmp_path)


@pytest.fixture
def require():
    def require(module):
        if not importlib.util.find_spec(module):
            pytest.skip(f"{module} is missing: tests/packaging/install installs it")

    return require


@pytest.fixture(params=(os.environ.get("GPUMEMTRACE_TEST_PYTHONS") or sys.executable).split(":"))
def python(request):
    return request.param

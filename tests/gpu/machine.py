"""The integration tests' lab, on the real driver."""

import ast
import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import COMMAND, Lab, find_marks

HERE = Path(__file__).resolve().parent
PROGRAMS = HERE / "programs"


def require(*modules):
    for module in modules:
        if not importlib.util.find_spec(module):
            pytest.skip(f"{module} is not installed")


def imported_by(source):
    for node in ast.parse(source.read_text()).body:
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.split(".")[0]


class Machine(Lab):
    timeout_s = 240

    def environment(self, library, kernel, old_driver):
        return os.environ | {
            "LD_PRELOAD": str(library or ""),
            "GPUMEMTRACE_TEST_COMMAND": str(COMMAND),
            # By default JAX would take three quarters of a GPU that other tests are using.
            "XLA_PYTHON_CLIENT_MEM_FRACTION": "0.03",
        }

    def compile(self, source, *flags):
        if not shutil.which("nvcc"):
            pytest.skip("there is no nvcc")
        program = self.folder / source.stem
        build = ["nvcc", "-g", "-O1", "-arch=native", source, "-o", program, *flags]
        subprocess.run([*build, "-lcublas", "-lcuda"], check=True)
        return program

    def compile_with_libtorch(self, source):
        """Makes the program, and the same as plugin.so."""
        require("torch")
        torch = Path(importlib.util.find_spec("torch").origin).parent
        headers = [f"-I{torch}/include", f"-I{torch}/include/torch/csrc/api/include"]
        libraries = [f"-L{torch}/lib", f"-Wl,-rpath,{torch}/lib,--no-as-needed"]
        libraries += ["-ltorch", "-ltorch_cpu", "-ltorch_cuda", "-lc10"]
        for build in (
            ["c++", "-std=c++20", "-g1", "-fPIC", "-c", source, *headers, "-o", "user.o"],
            ["c++", "user.o", *libraries, "-o", "program"],
            ["c++", "user.o", *libraries, "-shared", "-o", "plugin.so"],
        ):
            subprocess.run(build, cwd=self.folder, check=True)
        return self.folder / "program"

    def argv(self, source):
        """Skips the test if the program needs something that is not here."""
        if source.suffix != ".py":
            return [self.compile(source)]
        beside = {path.stem for path in source.parent.glob("*.py")}
        require(*(name for name in imported_by(source) if name not in beside))
        return [sys.executable, source]

    def program(self, source, *arguments, **options):
        return self.run(*self.argv(source), *arguments, marks=find_marks(source), **options)

"""Runs Julia and R scripts under the tracer, with stand-ins for their GPU packages installed."""

from __future__ import annotations

import os
import shutil
import subprocess
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import BUILD, LIBRARY, TIMEOUT_S, Json, Lab, Run, find_marks

HERE = Path(__file__).resolve().parent
BUILT = BUILD / "tests" / "languages"
DEPS = HERE.parents[1] / ".deps"

# So that a busy machine does not cut the search for holders short.
UNHURRIED = {"GPUMEMTRACE_HOLDERS": "30"}

JULIA_PRELUDE = """\
using CUDA
const MIB = 1 << 20
fact(name, value) = (println("fact ", name, " ", value); flush(stdout))
"""
R_PRELUDE = """\
library(torch)
MIB <- 2^20
fact <- function(name, value) cat(sprintf("fact %s %.0f\\n", name, value))
"""


def candidates(variable: str, usual: dict[str, Path | str | None]) -> dict[str, Path | str | None]:
    """The programs in the variable, which has colons between them, or else the usual ones."""
    given = os.environ.get(variable)
    return {path: path for path in given.split(":")} if given else usual


JULIAS = candidates(
    "GPUMEMTRACE_TEST_JULIAS",
    {version: DEPS / f"julia-{version}" / "bin" / "julia" for version in ("1.10", "1.12")},
)
RSCRIPTS = candidates(
    "GPUMEMTRACE_TEST_RSCRIPTS",
    {"system": shutil.which("Rscript"), "4.6": DEPS / "r-4.6" / "bin" / "Rscript"},
)


@dataclass
class Installation:
    argv: list[str | Path]
    env: dict[str, str]
    prelude: str
    script_name: str


def install_julia(program: Path | str, depot: Path) -> Installation:
    source = depot / "packages" / "CUDA" / "aB3xZ" / "src"
    source.mkdir(parents=True)
    shutil.copy(HERE / "julia" / "CUDA.jl", source)
    env = {"JULIA_DEPOT_PATH": f"{depot}:", "JULIA_LOAD_PATH": f"{source}:@stdlib"}
    env |= UNHURRIED
    argv = [program, "--startup-file=no"]
    subprocess.run([*argv, "-e", "using CUDA"], env=os.environ | env, check=True)
    return Installation(argv, env, JULIA_PRELUDE, "script.jl")


def install_package(rscript: Path | str, source: Path, library: Path) -> None:
    command = [Path(rscript).with_name("R"), "CMD", "INSTALL", "--no-test-load"]
    subprocess.run([*command, "-l", library, source], check=True)


def install_r(rscript: Path | str, library: Path) -> Installation:
    install_package(rscript, HERE / "r" / "torch", library)
    (library / "torch" / "libs").mkdir()
    shutil.copy(BUILT / "torchpkg.so", library / "torch" / "libs")
    env = {"R_LIBS": str(library), "LANTERN": str(BUILT / "liblantern.so")}
    env |= {"R_DEFAULT_PACKAGES": "NULL"} | UNHURRIED
    return Installation([rscript, "--vanilla"], env, R_PRELUDE, "script.R")


@dataclass
class Runtime:
    lab: Lab
    installation: Installation

    def write(self, source: str) -> Path:
        path = self.lab.folder / self.installation.script_name
        path.write_text(self.installation.prelude + textwrap.dedent(source), encoding="utf-8")
        return path

    def run(self, source: str, *flags: str, env: Json | None = None, **options: Any) -> Run:
        """A flag with {} in it names the script, which otherwise comes last."""
        path = self.write(source)
        named = [flag.replace("{}", path.name) for flag in flags]
        arguments = named if named != list(flags) else [*flags, path.name]
        return self.lab.run(
            *self.installation.argv,
            *arguments,
            env=self.installation.env | (env or {}),
            marks=find_marks(path),
            **options,
        )

    @contextmanager
    def start(self, source: str) -> Iterator[tuple[subprocess.Popen[str], Run]]:
        """Until the script has printed a line. The run has the folder and the marks."""
        path = self.write(source)
        run = Run(self.lab, 0, "", "", self.lab.folder / "out", find_marks(path))
        env = self.lab.environment(LIBRARY, kernel=True, old_driver=False) | self.installation.env
        pipe = subprocess.PIPE
        with subprocess.Popen(
            [*self.installation.argv, path],
            env=env | {"GPUMEMTRACE_DIR": str(run.folder)},
            cwd=self.lab.folder,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            text=True,
        ) as child:
            try:
                assert child.stdout.readline(), child.communicate(timeout=TIMEOUT_S)
                yield child, run
            finally:
                child.kill()


def said(run: Run) -> str:
    """The report, with its lines joined again."""
    return " ".join(run.stderr.split())

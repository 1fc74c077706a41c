"""Runs programs under the tracer on the simulator, and reads what came of it.

    run = lab.python('''
        x = simtorch.empty(MIB)  # @made
        fact("allocated", simtorch.memory_allocated())
    ''')
    assert run.process.bytes(at="made", kind="tensor") == run.facts["allocated"]

A comment with @name marks a line, in a script or in a file under programs/.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

MIB = 1 << 20
CONTEXT_BYTES = 104 * MIB
LOCAL_MEMORY_BYTES = 414 * MIB
BARE_CONTEXT_BYTES = CONTEXT_BYTES + LOCAL_MEMORY_BYTES

FINE, BAD_INPUT, INCOMPLETE, FAILING = 0, 2, 3, 23

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("GPUMEMTRACE_BUILD", "build")).resolve()
LIBRARY = BUILD / "src" / "libgpumemtrace.so"
COMMAND = BUILD / "src" / "gpumemtrace"
SIMULATOR = BUILD / "tests" / "simulator"
PROGRAMS = BUILD / "tests" / "integration"

# Only a guard against hangs.
TIMEOUT_S = 60

PRELUDE = """\
import ctypes, json, os, signal, sys, threading, time
import simgpu, simtorch
from simgpu import MIB, location, wides, words
def fact(name, value): print("fact", name, json.dumps(value), flush=True)
"""
EPILOGUE = '\nfact("nvml", simgpu.nvml_totals())\n'

Json = dict[str, Any]
Place = tuple[str, int]


def find_marks(source: Path) -> dict[str, Place]:
    lines = enumerate(source.read_text(encoding="utf-8").split("\n"), 1)
    found = ((re.search(r"(?:#|//|/\*) @(\w+)", text), number) for number, text in lines)
    return {mark[1]: (source.name, number) for mark, number in found if mark}


def places(stack: list[Json]) -> list[Place]:
    """The file name and line of each frame that has them, innermost first."""
    return [(Path(frame["file"]).name, frame["line"]) for frame in stack if frame["file"]]


def functions(stack: list[Json]) -> list[str]:
    return [frame["function"] or "" for frame in stack]


def only(items: list[Any]) -> Any:
    assert len(items) == 1, items
    return items[0]


@dataclass
class Process:
    """One process of `report --format json`. Filters are a mark, and values of fields."""

    json: Json
    marks: dict[str, Place]

    def __getitem__(self, key: str) -> Any:
        return self.json[key]

    def _select(self, key: str, at: str | None, fields: Json) -> list[Json]:
        return [
            item
            for item in self.json[key]
            if all(item[name] == value for name, value in fields.items())
            and (at is None or self.marks[at] in places(item["stack"]))
        ]

    def sites(self, at: str | None = None, **fields: Any) -> list[Json]:
        """Those that hold something now."""
        return [site for site in self._select("sites", at, fields) if site["bytes"]]

    def bytes(self, at: str | None = None, **fields: Any) -> int:
        return sum(site["bytes"] for site in self.sites(at, **fields))

    def count(self, at: str | None = None, **fields: Any) -> int:
        return sum(site["count"] for site in self.sites(at, **fields))

    def findings(self, at: str | None = None, **fields: Any) -> list[Json]:
        return self._select("findings", at, fields)

    @property
    def device(self) -> Json:
        return only(self.json["devices"])

    def pool(self, name: str) -> Json:
        return only([pool for pool in self.device["pools"] if pool["name"] == name])


@dataclass
class Run:
    lab: Lab = field(repr=False)
    status: int
    stdout: str
    stderr: str
    folder: Path
    marks: dict[str, Place] = field(repr=False)

    @cached_property
    def facts(self) -> Json:
        """What the program stated. "nvml" has its total on each GPU when its work ended."""
        lines = re.findall(r"^fact (\S+) (.*)$", self.stdout, re.MULTILINE)
        return {name: json.loads(value) for name, value in lines}

    def snapshots(self, trigger: str = "") -> list[Path]:
        return sorted(self.folder.glob(f"*{trigger}.gmt.json"))

    def read(self, path: Path) -> list[Process]:
        report = json.loads(self.lab.command("report", "--format", "json", path).stdout)
        return [Process(process, self.marks) for process in report["processes"]]

    @cached_property
    def processes(self) -> list[Process]:
        return self.read(self.folder)

    @property
    def process(self) -> Process:
        return only(self.processes)

    def where(self, mark: str) -> str:
        """As the text report writes it."""
        return "{}:{}".format(*self.marks[mark])

    def exact(self) -> Process:
        """The process, once it is checked that every byte of NVML's figure is explained."""
        process = self.process
        totals = {gpu["uuid"]: gpu["total_bytes"] for gpu in process["devices"]}
        assert {uuid: size for uuid, size in totals.items() if size} == self.facts["nvml"], (
            totals,
            self.facts,
        )
        for gpu in process["devices"]:
            parts = gpu["live_bytes"] + gpu["pool_reserve_bytes"] + gpu["context_bytes"]
            assert (parts, gpu["unexplained_bytes"]) == (gpu["total_bytes"], 0), gpu
        for category in ("live", "context"):
            on_gpus = sum(gpu[f"{category}_bytes"] for gpu in process["devices"])
            assert process.bytes(category=category) == on_gpus, (category, on_gpus)
        return process


class Lab:
    """A test's own working folder. Each method that runs something takes the options of `run`."""

    timeout_s = TIMEOUT_S

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._runs = 0

    def environment(self, library: Path | None, kernel: bool, old_driver: bool) -> dict[str, str]:
        ours = ("GPUMEMTRACE_", "SIMGPU_", "CUDA_", "PYTORCH_", "LD_PRELOAD", "PYTHON")
        env = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        env.pop("COLUMNS", None)  # Reports wrap at it, and pytest's workers inherit one.
        folders = [SIMULATOR / "cuda-11.8"] * old_driver + [SIMULATOR]
        preloads = [library] * bool(library) + [SIMULATOR / "libsimkernel.so"] * kernel
        return env | {
            "LD_LIBRARY_PATH": ":".join(map(str, folders)),
            "LD_PRELOAD": ":".join(map(str, preloads)),
            "PYTHONPATH": str(HERE.parent / "simulator" / "site-packages"),
            "PYTHONPYCACHEPREFIX": str(self.folder.parent / "bytecode"),
            "PYTHONUTF8": "1",
        }

    def run(
        self,
        *argv: str | Path,
        env: Mapping[str, str | int | Path | None] | None = None,
        status: int | None = 0,
        library: Path | None = LIBRARY,
        kernel: bool = True,
        old_driver: bool = False,
        marks: dict[str, Place] | None = None,
    ) -> Run:
        """Runs it with `library` preloaded and a new folder for snapshots, and checks its status.

        A variable given as None is unset, and a status of None is not checked. Without `kernel`
        the kernel driver cannot be observed.
        """
        self._runs += 1
        given = {"GPUMEMTRACE_DIR": self.folder / f"out-{self._runs}", **(env or {})}
        variables = self.environment(library, kernel, old_driver)
        variables |= {name: str(value) for name, value in given.items() if value is not None}
        done = subprocess.run(
            argv,
            env=variables,
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=self.timeout_s,
            check=False,
        )
        stdout, stderr = done.stdout.decode(), done.stderr.decode()
        assert status in (None, done.returncode), f"status {done.returncode}\n{stdout}{stderr}"
        folder = self.folder / variables.get("GPUMEMTRACE_DIR", "gpumemtrace-out")
        return Run(self, done.returncode, stdout, stderr, folder, marks or {})

    def script(self, source: str, name: str = "script.py") -> Path:
        """Writes the source between PRELUDE and EPILOGUE."""
        path = self.folder / name
        path.write_text(PRELUDE + textwrap.dedent(source) + EPILOGUE, encoding="utf-8")
        return path

    def python(
        self, source: str, python: str = sys.executable, name: str = "script.py", **options: Any
    ) -> Run:
        path = self.script(source, name)
        return self.run(python, "-S", path, marks=find_marks(path), **options)

    def native(self, program: str, *arguments: str | Path, **options: Any) -> Run:
        """A program that meson.build makes, such as runtime_user-static."""
        return self.run(PROGRAMS / program, *arguments, marks=marks_of(program), **options)

    def command(self, *arguments: str | Path, **options: Any) -> Run:
        return self.run(COMMAND, *arguments, library=None, **options)


def marks_of(program: str) -> dict[str, Place]:
    return find_marks(only(list((HERE / "programs").glob(program.split("-")[0] + ".c*"))))

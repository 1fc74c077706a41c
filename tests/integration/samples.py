"""Scripts and steps that the tests of the gate, of diff and of jobs share."""

from __future__ import annotations

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness import BUILD, LIBRARY, TIMEOUT_S, Json, Lab, Run, find_marks

# train(n) keeps n MiB on each of 50 passes.
TRAIN = """
def train(kept_mib, kept=[]):
    for step in range(50):
        simtorch.zeros(MIB).item()
        if kept_mib:
            kept.append(simtorch.zeros(kept_mib * MIB // 4))  # @leak
"""
HEALTHY = TRAIN + "train(0)"
LEAKY = TRAIN + "train(2)"
LEAKED_MIB = 100

# One line takes 32 MiB for cuBLAS at first, and 1 MiB more of a key-value cache at each request.
SERVER = f"""
cache_utils = "def update(cache): cache.append(simtorch.zeros(MIB // 4))"
exec(compile(cache_utils, "/site-packages/transformers/cache_utils.py", "exec"))
generation = '''
def generate(cache):
    libtorch.matmul(simtorch._library.simtorch_empty)
    update(cache)
'''
exec(compile(generation, "/site-packages/transformers/generation/utils.py", "exec"))
libtorch = ctypes.CDLL({str(BUILD / "tests/packaging/libtorch_cuda.so")!r})
def serve(requests, cache=[]):
    for _ in range(requests):
        generate(cache)  # @serve
"""


def words(text: str) -> str:
    """The text with its wrapping and alignment undone."""
    return " ".join(text.split())


def report(lab: Lab, *arguments: str | Path) -> Json:
    return json.loads(lab.command("report", "--format", "json", *arguments).stdout)


def run_script(lab: Lab, source: str, *flags: str | Path, **options: Any) -> Run:
    """Through `gpumemtrace run`."""
    path = lab.script(source)
    program = [sys.executable, "-S", path]
    return lab.command("run", *flags, "--", *program, marks=find_marks(path), **options)


def rewrite(snapshot: Path, target: Path, process: Json | None = None, **fields: Any) -> None:
    """A copy with other values, for what one machine cannot bring about, such as another host."""
    content = json.loads(snapshot.read_text()) | fields
    content["process"] |= process or {}
    target.parent.mkdir(exist_ok=True)
    target.write_text(json.dumps(content))


@contextmanager
def running(lab: Lab, *argv: str | Path, traced: bool = True) -> Iterator[subprocess.Popen[str]]:
    """A program that has printed its first line. Snapshots go to gpumemtrace-out."""
    with subprocess.Popen(
        argv,
        env=lab.environment(LIBRARY if traced else None, kernel=True, old_driver=False),
        cwd=lab.folder,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            assert process.stdout.readline()
            yield process
        finally:
            process.stdin.close()
            process.wait(TIMEOUT_S)

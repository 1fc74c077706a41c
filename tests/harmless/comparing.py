"""Runs a program bare and traced, and requires that it does the same."""

from __future__ import annotations

import re
import sys
from pathlib import Path
from typing import Any

from harness import BUILD, LIBRARY, SIMULATOR, Lab, Run, find_marks

SOURCES = Path(__file__).resolve().parent / "programs"
HOSTS = BUILD / "tests" / "harmless"
SIMKERNEL = SIMULATOR / "libsimkernel.so"


def own_lines(stderr: str) -> list[str]:
    """The programs start each line of theirs on stderr with this word."""
    return re.findall(r"^program: .*", stderr, re.MULTILINE)


class Bench(Lab):
    def same(
        self,
        *argv: str | Path,
        status: int = 0,
        before: tuple[Path, ...] = (),
        after: tuple[Path, ...] = (),
        env: dict[str, Any] | None = None,
        library: Path = LIBRARY,
        alone: bool = False,
        marks: Any = None,
    ) -> Run:
        """The traced run, once both have ended with `status` and have printed the same.

        `before` and `after` are preloads around ours. With `alone` the library has no command.
        """

        def run(*ours: Path) -> Run:
            preloads = ":".join(map(str, [*before, *ours, *after, SIMKERNEL]))
            variables = {**(env or {}), "LD_PRELOAD": preloads}
            if alone:
                variables["GPUMEMTRACE_COMMAND"] = "/nonexistent"
            if not ours and "ASAN_OPTIONS" in variables:
                # GCC's runtime objects to the simulator's preload as to any other.
                variables["ASAN_OPTIONS"] += ":verify_asan_link_order=0"
            return self.run(*argv, env=variables, status=status, marks=marks)

        bare, traced = run(), run(library)
        assert traced.stdout == bare.stdout, f"bare:\n{bare.stdout}traced:\n{traced.stdout}"
        assert own_lines(traced.stderr) == own_lines(bare.stderr), traced.stderr
        return traced

    def host(self, program: str, *arguments: str | Path, **options: Any) -> Run:
        """The same for a program that meson.build makes."""
        marks = find_marks(SOURCES / f"{program.split('-')[0]}.c")
        return self.same(HOSTS / program, *arguments, marks=marks, **options)

    def hosted_by_python(self, source: str, **options: Any) -> Run:
        path = self.script(source)
        return self.same(sys.executable, "-S", path, marks=find_marks(path), **options)

"""The blocks that were allocated in an interval and are still live."""

from __future__ import annotations

import gc
import linecache
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from ctypes import c_uint64
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from ._errors import Error
from ._library import Block, Visitor, call, format_size, live_blocks, parse_size

# What these hold in their own modules is their cache, made on first use.
FRAMEWORKS = ("torch.", "jax.", "cupy.", "cupyx.", "numba.", "triton.", "tensorflow.")

# A framework's worker thread lets go of a finished step's tensors a moment after it has ended.
SETTLING_PAUSES_S = (0.001, 0.01, 0.05)
QUICK_SEARCH_S, FULL_SEARCH_S = 0.25, 30.0
MAX_ROWS = 10


class Leftover(NamedTuple):
    """The memory that one line of the program allocated and that is still live."""

    bytes: int
    blocks: int
    what: str
    place: str
    file: str | None
    line: int | None
    held_by: str | None
    fix: str | None

    def source(self) -> str:
        return linecache.getline(self.file, self.line).strip() if self.file and self.line else ""

    def __str__(self) -> str:
        lines = [f"{self.place} left {format_size(self.bytes)} in {self.what}"]
        for label, text in ("", self.source()), ("held by", self.held_by), ("fix", self.fix):
            if text:
                lines.append(f"    {label:<9}{text}" if label else f"        {text}")
        return "\n".join(map(printable, lines))


class LeakError(AssertionError):
    """The code under no_leaks() left memory behind."""

    __module__ = "gpumemtrace"

    def __init__(self, message: str, leftovers: Sequence[Leftover] = ()) -> None:
        super().__init__(message)
        self.leftovers = list(leftovers)


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def row_visitor(rows: list[Leftover]) -> Any:
    """A visitor for the library's calls, which adds to `rows`."""

    def visit(pointer: Any) -> None:
        row = pointer.contents
        file, held_by, fix = (t and os.fsdecode(t) for t in (row.file, row.held_by, row.fix))
        what, place = os.fsdecode(row.what), os.fsdecode(row.place)
        line = row.line or None
        rows.append(Leftover(row.bytes, row.count, what, place, file, line, held_by, fix))

    return Visitor(visit)


def _is_first_use(row: Leftover) -> bool:
    # A gradient takes the place of the one before. If its tensor is new, that is reported itself.
    path = row.held_by or ""
    return path.startswith(FRAMEWORKS) or path.endswith(".grad")


def explain(blocks: Sequence[Block]) -> list[Leftover]:
    rows: list[Leftover] = []
    words = (c_uint64 * (3 * len(blocks)))(*chain.from_iterable(blocks))
    problem = call("explain", words, len(blocks), row_visitor(rows))
    if problem:
        raise Error(os.fsdecode(problem))
    return [row for row in rows if not _is_first_use(row)]


def total(items: Iterable[Block | Leftover]) -> int:
    return sum(item.bytes for item in items)


def format_rows(rows: Sequence[Leftover]) -> str:
    lines = list(map(str, rows[:MAX_ROWS]))
    if rest := rows[MAX_ROWS:]:
        lines.append(f"and {format_size(total(rest))} more, from {len(rest)} other lines")
    return "\n".join(lines)


class Interval:
    """From when it was made until now."""

    def __init__(self) -> None:
        self._modules = len(sys.modules)
        self._events = call("events")
        self._since = call("period")
        self._excluded: list[range] = []

    def used_gpu(self) -> bool:
        return bool(call("events") != self._events)

    @contextmanager
    def excluded(self) -> Iterator[None]:
        """What is allocated under this does not count."""
        first = call("period")
        try:
            yield
        finally:
            self._excluded.append(range(first, call("period")))

    def blocks(self) -> list[Block]:
        found = live_blocks(self._since) if self.used_gpu() else []
        return [b for b in found if not any(b.period in periods for periods in self._excluded)]

    def leaks(self, allowed: int, owners: Callable[[], list[Any]] = list) -> list[Leftover]:
        """Nothing, unless more than `allowed` bytes remain that none of `owners` holds.

        Each stage costs more than the one before, and runs only if that left too much.
        """
        held: set[Block] = set()

        def search_owners(seconds: float) -> None:
            from ._reachability import held_by

            imported = list(sys.modules.values())[self._modules :]
            namespaces = [getattr(module, "__dict__", None) for module in imported]
            held.update(held_by([*owners(), *namespaces], blocks, seconds))

        stages: list[Callable[[], object]] = [
            partial(gc.collect, 1),
            partial(search_owners, QUICK_SEARCH_S),
            gc.collect,
            partial(search_owners, FULL_SEARCH_S),
            *(partial(time.sleep, pause) for pause in SETTLING_PAUSES_S),
        ]
        blocks = self.blocks()
        for stage in stages:
            if total(blocks) > allowed:
                stage()
                blocks = [block for block in self.blocks() if block not in held]
        if total(blocks) <= allowed:
            return []
        rows = explain(blocks)
        return rows if total(rows) > allowed else []


@contextmanager
def no_leaks(allow: int | str = 0) -> Iterator[None]:
    """Raises LeakError if live GPU memory is higher afterwards, by more than `allow`.

    It also serves as a decorator. Garbage is collected, and first-use costs do not count.
    """
    allowed = parse_size(allow)
    gc.collect()
    before = set(live_blocks(0))
    interval = Interval()
    yield
    if total(interval.blocks()) <= allowed:
        return
    # What takes the place of older memory, as the next step's loss does, is no growth.
    gc.collect()
    replaced = total(before.difference(live_blocks(0)))
    if rows := interval.leaks(allowed + replaced):
        growth = format_size(total(rows) - replaced)
        raise LeakError(f"live GPU memory grew by {growth}\n{format_rows(rows)}", rows)

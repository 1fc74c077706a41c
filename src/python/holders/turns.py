"""Shares the GIL with the program, which would otherwise wait 5 ms each time that it wants it."""

from __future__ import annotations

import types
from time import monotonic, sleep

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any, TypeVar

    Item = TypeVar("Item")

TURN_SECONDS = 0.001
REST_SECONDS = 0.0001  # Long enough for a waiting thread to wake.
SLOW_SECONDS = 0.02
PATIENCE_SECONDS = 0.1  # For all the waits of a search that are slower than that.
LONG_LIST = 4096


class Turn:
    # In place of sleep() the program may have put something of its own, as gevent does.
    end = 0.0 if type(sleep) is types.BuiltinFunctionType else float("inf")
    deadline = float("inf")
    lost_seconds = 0.0


def give_way() -> float:
    """Lets the program run if our turn is over, and returns the time."""
    now = monotonic()
    if now > Turn.end:
        sleep(REST_SECONDS)
        waited, now = monotonic() - now, monotonic()
        Turn.end = now + TURN_SECONDS
        # A program that keeps the GIL for long would use up the search's time. One slow wait
        # does not show that, since this thread may only have been without a core.
        if waited > SLOW_SECONDS:
            if Turn.lost_seconds > PATIENCE_SECONDS:
                Turn.end = now + waited
            Turn.lost_seconds += waited
    return now


def paced(items: Iterable[Item]) -> Iterator[Item]:
    for item in items:
        give_way()
        yield item


def backwards(items: list[Item]) -> list[Item]:
    """A reversed copy of a list, which the program may change between the slices of a long one."""
    copy: list[Item] = []
    for end in paced(range(len(items), 0, -LONG_LIST)):
        copy += reversed(items[max(end - LONG_LIST, 0) : end])
    return copy


def check_time() -> None:
    """A search that ran on would hold the tensors that the program frees to try again."""
    if give_way() > Turn.deadline:
        raise TimeoutError


def dismantle(tables: Iterable[Any]) -> None:
    """Empties dicts and lists, since nothing can interrupt the freeing of a whole one."""
    freed = 0
    for table in tables:
        pop = table.popitem if type(table) is dict else table.pop
        while table:
            count = min(len(table), 256)
            for _ in range(count):
                pop()
            freed += count
            if freed >= 256:
                freed = 0
                give_way()

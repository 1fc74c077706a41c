"""The other threads' frames, and their variables."""

from __future__ import annotations

import sys
import types
from _thread import get_ident
from itertools import chain, compress, repeat, starmap, tee
from operator import and_, eq, le

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

CO_OPTIMIZED = 1


def stack(frame: types.FrameType | None) -> list[types.FrameType]:
    frames = []
    while frame is not None:
        frames.append(frame)
        frame = frame.f_back
    return frames


def other_threads() -> dict[int, types.FrameType]:
    tops = sys._current_frames()
    del tops[get_ident()]
    return tops


def still_at(tops: dict[int, types.FrameType]) -> Iterator[bool]:
    """Yields whether those are still the threads' top frames, at the moment that it is asked."""
    return map(le, [tops.items()], map(dict.items, starmap(sys._current_frames, [()])))


class Locals:
    """Reads the variables of frames, and leaves the frames as they were.

    Before 3.13, f_locals fills a dict that stays on the frame and would keep old values alive.
    Emptying it is safe except during a trace or profile callback for that frame, after which the
    interpreter copies the dict back and so would unbind every variable. A callback is known by
    having the frame among its own variables, so a stack is read from the top.
    """

    def __init__(self) -> None:
        self.known: dict[int, tuple[types.FrameType, dict[str, Any]]] = {}
        self.passed: set[int] = set()

    def of(self, wanted: types.FrameType) -> dict[str, Any]:
        for _ in range(16):
            if id(wanted) in self.known:
                return self.known[id(wanted)][1]
            tops = other_threads()
            frames = next((s for s in map(stack, tops.values()) if wanted in s), [wanted])
            for frame in frames:
                if id(frame) not in self.known and not self.read(frame, tops):
                    break
        return {}

    def read(self, frame: types.FrameType, tops: dict[int, types.FrameType]) -> bool:
        code = frame.f_code
        values: dict[str, Any]
        if not code.co_flags & CO_OPTIMIZED:  # Its f_locals is a namespace that is in use.
            values = {}
        elif sys.version_info >= (3, 13):
            values = dict(frame.f_locals)
        elif frame.f_trace is not None or id(frame) in self.passed:
            values = {}
        else:
            box = [frame.f_locals]
            values = box[0].copy()
            names = code.co_varnames + code.co_cellvars + code.co_freevars
            unmoved, was_unmoved = tee(still_at(tops))
            # The frame, the box, the bound method and the argument of getrefcount.
            unshared = map(eq, map(sys.getrefcount, box), [4])
            to_clear = chain.from_iterable(compress([names], map(and_, unmoved, unshared)))
            list(map(box[0].pop, to_clear, repeat(None)))
            if not next(was_unmoved):
                return False
            for value in values.values():
                self.passed.update(map(id, value[:4] if type(value) is tuple else [value]))
        self.known[id(frame)] = frame, values
        return True

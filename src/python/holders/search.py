"""Finds the paths to the leaked blocks, or the garbage that has them."""

from __future__ import annotations

import sys
from time import monotonic

from .garbage import SECONDS_PER_OBJECT, Pacer, cycle_above, unreachable
from .naming import Naming
from .objects import attempt, loaded
from .paths import LIBRARY_COST, Holder, printable_path
from .remains import Remains
from .turns import dismantle

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


YOUNG_OBJECTS = 20_000
NEARBY_ONLY = 1 << 32  # In a group's number: it is looked for only among the program's objects.


class Search(Naming):
    def run(self) -> str:
        self.add_roots()
        self.walk(self.after(0.25), LIBRARY_COST)
        nearby = [group for number, group in self.groups.items() if number & NEARBY_ONLY]
        for group in nearby:
            group.settled = True
        self.open = [group for group in self.open if not group.settled]
        # Garbage is mostly young, and a look at that is far quicker than the libraries.
        attempt(self.find_garbage, self.after(0.5), YOUNG_OBJECTS)
        self.walk(self.after(0.6))
        attempt(self.find_garbage, self.after(0.85), sys.maxsize)
        self.walk(self.after(0.85))  # The remainder is for letting go of all that was seen.
        lines = []
        for number, group in sorted(self.groups.items()):
            answer = attempt(group.answer, not self.queue or group in nearby)
            if answer:
                fields = [printable_path(str(field)) for field in (number, *answer)]
                lines.append("\t".join(fields) + "\n")
        return "".join(lines)

    def vote(self, obj: Any, parent: int, cost: float) -> None:
        block, visible = self.arrays[id(obj)]
        group = self.group_of[block]
        if group.settled or self.arrays.get(parent, (-1,))[0] == block:  # A view's base.
            return
        step = self.step_from(self.step_to(parent), parent, obj)
        holder = group.holders.get(step.key) or group.holders.setdefault(step.key, Holder())
        holder.visible += visible
        holder.is_bounded = step.bounded is not None
        if block not in holder.blocks:
            holder.blocks[block] = step
            holder.bytes += self.sizes[block]
            group.last_vote = cost
            if holder.bytes > group.leader.bytes:
                group.leader = holder
        if block not in self.claimed:
            self.claimed.add(block)
            group.claimed += self.sizes[block]

    def find_garbage(self, deadline: float, limit: int) -> None:
        limit = int(min(limit, (deadline - monotonic()) / SECONDS_PER_OBJECT))
        if not self.open or limit <= 0:
            return
        ours = set(map(id, self.tables()))
        pacer = Pacer(deadline)
        dead = unreachable(self.seen, ours, pacer, limit)
        remains = Remains(self, dead, pacer)
        for group, blocks in pacer.paced(remains.blocks().items()):
            if 2 * sum([self.sizes[block] for block in blocks]) > group.bytes:
                names = cycle_above(dead, remains.origin_of(blocks[len(blocks) // 2]), pacer)
                group.garbage = "unreachable cycle: " + " -> ".join(names)
                group.settled = True
        self.open = [group for group in self.open if not group.settled]
        dismantle([*remains.tables(), dead])


def search(kind: type[Search], blocks: bytes, seconds: float) -> str:
    if not getattr(sys, "_is_gil_enabled", lambda: True)():
        return ""
    # These act on this thread alone, and keep subclasses and modes from seeing what is read.
    guards = []
    try:
        for name in ("DisableTorchFunction", "_DisableTorchDispatch"):
            make = loaded("torch._C", name)
            if make:
                guards.append(make())
                attempt(getattr(guards[-1], "__enter__", None))
        walker = kind(blocks, seconds)
        answer = walker.run()
        dismantle(walker.tables())
        return answer
    finally:
        while guards:
            attempt(getattr(guards.pop(), "__exit__", None), None, None, None)


def find(blocks: bytes, seconds: float) -> str:
    """Returns a line of GROUP, PATTERN and PATH, between tabs, for each group with a holder.

    If the holder has a limit, the line goes on with its SETTING, CAPACITY and LENGTH.

    `blocks` is native uint64 triples of group, address and size. The caller defers automatic
    collections, which would free the very garbage that may be the answer.
    """
    try:
        return search(Search, blocks, seconds)
    except BaseException:
        return ""

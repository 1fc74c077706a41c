"""Ranks the reference paths that lead to a leak's blocks, and picks the one to report."""

from __future__ import annotations

from collections import Counter

from .objects import class_name, is_a
from .turns import paced

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .limits import Limit

LIBRARY_COST = 1e6
FEWEST_ENTRIES = 4  # With fewer, it is the entries that grow, and not their number.
QUIET_COST = 16.0  # A lead that nothing has challenged for this long is final.
ROUNDING_BYTES = 4096  # Allocators round up, which must not make a scalar look like a view.
MAX_PATH = 200


def printable_path(path: str) -> str:
    if len(path) > MAX_PATH:
        path = f"{path[: MAX_PATH // 2 - 2]}...{path[1 - MAX_PATH // 2 :]}"
    return "".join([letter if letter.isprintable() else "?" for letter in path])


class Step:
    """The end of a path. Paths that differ only in indexes or by recursion have equal keys."""

    __slots__ = ("bounded", "depth", "key", "kind", "owner", "parent", "text")

    def __init__(self, parent: Step | None, text: str, kind: str, owner: Any = None) -> None:
        self.parent, self.text, self.kind = parent, text, kind
        self.owner = owner  # The object that this step leads out of.
        # The id of the container with a limit. A cycle of steps would keep their owners alive.
        self.bounded: tuple[int, Limit] | None = parent.bounded if parent else None
        self.depth: int = parent.depth + 1 if parent else 0
        self.key: tuple[str, ...] = parent.key if parent else ()
        if kind in ("list", "dict", "child"):
            text = "[]"
        elif kind == "attribute":
            text = text.rstrip("0123456789")
        if text and text not in self.key:
            self.key += (text,)

    def index(self) -> int:
        return int(self.text[1:-1]) if self.kind == "list" and self.text[:1] == "[" else 0

    def path(self) -> list[Step]:
        steps = [self]
        while steps[-1].parent:
            steps.append(steps[-1].parent)
        return steps[::-1]


class Holder:
    """The paths with one key, and the blocks that they lead to."""

    def __init__(self) -> None:
        self.blocks: dict[int, Step] = {}
        self.bytes = 0
        self.visible = 0
        self.is_bounded = False

    def answer(self) -> tuple[str, str]:
        ends = list(self.blocks.values())
        depth = min([end.depth for end in ends])
        # The highest index shows how far the container has grown.
        shortest = (end.path() for end in paced(reversed(ends)) if end.depth == depth)
        steps = max(shortest, key=lambda path: [step.index() for step in path])
        skipped = self.failure_steps(ends, steps)
        path = "".join([step.text for step in steps[skipped:]])
        return self.pattern(ends, steps, skipped), path[len(" -> ") :] if skipped else path

    def failure_steps(self, ends: list[Step], steps: list[Step]) -> int:
        """How many steps only lead to a frame that one failure has stopped.

        Its traceback is the last thing to keep that frame, but the frame's variable is to blame.
        """
        kinds = [step.kind for step in steps]
        if "traceback" not in kinds or "frame" not in kinds[kinds.index("traceback") :]:
            return 0
        first = kinds.index("traceback")
        error = steps[first].owner
        is_failure = is_a(error, MemoryError) or "OutOfMemory" in class_name(type(error))
        if not (is_failure or steps[0].text == "sys"):
            return 0
        if any(end.depth < first or end.path()[first].owner is not error for end in paced(ends)):
            return 0
        return kinds.index("frame", first)

    def limit(self) -> Limit | None:
        """Of the containers on the way, taken together, unless it is their number that grows."""
        bounds = [end.bounded for end in self.blocks.values()]
        limits = dict(filter(None, bounds))
        if not limits or None in bounds:
            return None
        length = sum([limit[2] for limit in limits.values()])
        if length < max(FEWEST_ENTRIES * len(limits), len(limits) ** 2):
            return None
        return next(iter(limits.values()))[0], sum([limit[1] for limit in limits.values()]), length

    def pattern(self, ends: list[Step], steps: list[Step], skipped: int) -> str:
        kinds = [""] * skipped + [step.kind for step in steps[skipped:]]
        for kind in ("traceback", "cache", "autograd"):
            if kind in kinds:
                return kind
        if self.bytes > 4 * self.visible + ROUNDING_BYTES * len(ends):
            return "view"
        # What grows is where the paths fan out most, not the last container on the way.
        tree: set[Step] = set()
        width: Counter[int] = Counter()
        for end in paced(ends):
            step: Step | None = end
            while step and step not in tree:
                tree.add(step)
                width[step.depth] += 1
                step = step.parent
        plain = ("list", "dict", "closure", "frame", "attribute")
        depths = [depth for depth, kind in enumerate(kinds) if kind in plain]
        if not depths:
            return "attribute"
        fork = max(reversed(depths), key=lambda depth: width[depth] / (width[depth - 1] or 1))
        return next((kind for kind in kinds[fork:] if kind in ("closure", "frame")), kinds[fork])


class Group:
    def __init__(self) -> None:
        self.bytes = 0
        self.claimed = 0
        self.holders: dict[tuple[str, ...], Holder] = {}
        self.leader = Holder()
        self.last_vote = 0.0
        self.settled = False
        self.garbage = ""

    def is_clear(self, cost: float) -> bool:
        # A mere majority may be a window on the newest entries of what holds them all.
        lead = self.leader.bytes
        # What a limit would let go of may be held without one too.
        if self.leader.is_bounded and cost < LIBRARY_COST:
            return False
        if lead >= 0.9 * self.bytes:
            return True
        return lead > self.bytes - self.claimed and cost > self.last_vote + QUIET_COST

    def answer(self, finished: bool) -> tuple[str | int, ...] | None:
        if self.garbage:
            return "garbage", self.garbage
        # The variables of the last iteration hold a few blocks of any leak, and are not to blame.
        if 2 * self.claimed < self.bytes and (finished or len(self.leader.blocks) < 16):
            return None
        holder = self.leader
        if holder.limit():
            rivals = [h for h in self.holders.values() if h.bytes >= 0.9 * holder.bytes]
            holder = next((rival for rival in rivals if not rival.limit()), holder)
        return *holder.answer(), *(holder.limit() or ())

"""The blocks that a search is for, and which of them an object points into."""

from __future__ import annotations

import types
from bisect import bisect_right
from heapq import heappop, heappush
from time import monotonic

from .arrays import ARRAYS, BY_HANDLE, INTERFACE, c_interface_span, instance_span
from .objects import attempt, c_field, loaded, mro
from .paths import Group
from .tensors import Torch
from .turns import paced

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from .objects import Span


def by_address(blocks: bytes) -> Iterator[tuple[int, int, int]]:
    """Each block's address, size and group, once. Unlike a sort, a heap can be interrupted."""
    words = memoryview(blocks)[: len(blocks) // 24 * 24].cast("Q")
    heap: list[tuple[int, int, int]] = []
    for row in paced(zip(words[1::3], words[2::3], words[::3])):
        if row[0] and row[1]:
            heappush(heap, row)
    for _ in paced(range(len(heap))):
        row = heappop(heap)
        if not heap or heap[0] != row:
            yield row


class Blocks:
    def __init__(self, blocks: bytes, seconds: float) -> None:
        self.start = monotonic()
        self.seconds = seconds
        self.addresses: list[int] = []
        self.sizes: list[int] = []
        self.groups: dict[int, Group] = {}
        self.group_of: list[Group] = []
        for address, size, number in by_address(blocks):
            group = self.groups.get(number) or self.groups.setdefault(number, Group())
            group.bytes += size
            self.addresses.append(address)
            self.sizes.append(size)
            self.group_of.append(group)
        self.open = list(self.groups.values())
        self.claimed: set[int] = set()

        self.torch = Torch(self.after(0.5))
        self.kinds: dict[int, tuple[str, Callable[[Any], Span] | None, type]] = {}

    def after(self, share: float) -> float:
        return self.start + share * self.seconds

    def classify(self, cls: type) -> tuple[str, Callable[[Any], Span] | None, type]:
        known = self.kinds.get(id(cls))
        if known:
            return known
        bases = set(map(id, mro(cls)))
        span = next((row[2] for row in ARRAYS if id(loaded(*row[:2])) in bases), None)
        kind = ""
        if id(self.torch.base) in bases:
            kind, span = "tensor", self.torch.span
        elif id(type) in bases:
            kind = "class"
        elif cls is types.FunctionType:
            kind = "function"
        elif c_field(cls, "next_functions") and c_field(cls, "metadata"):
            kind = "node"
        elif not span and c_field(cls, INTERFACE):
            span = c_interface_span
        elif not span and c_field(cls, "__dict__"):
            span = instance_span
        known = self.kinds[id(cls)] = kind, span, cls
        return known

    def locate(self, obj: Any, read: Callable[[Any], Span] | None) -> tuple[int, int] | None:
        """The block that an object points into, and the bytes that it shows."""
        span = read and attempt(read, obj)
        if not span:
            return None
        block = bisect_right(self.addresses, span[0]) - 1
        if block < 0 or span[0] >= self.addresses[block] + self.sizes[block]:
            return None
        if span[1] == BY_HANDLE:
            return (block, self.sizes[block]) if span[0] == self.addresses[block] else None
        return block, span[1]

"""Finds the blocks that only garbage uses."""

from __future__ import annotations

import gc
from collections import Counter
from time import monotonic

from .objects import attempt

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .garbage import Pacer
    from .paths import Group
    from .walk import Walk


class Remains:
    """The dead objects, and what they hold out of the collector's sight."""

    def __init__(self, walk: Walk, dead: dict[int, Any], pacer: Pacer) -> None:
        self.walk, self.pacer = walk, pacer
        self.origins = {key: key for key in pacer.paced(dead)}  # The dead object above each.
        self.users: dict[int, list[Any]] = {}  # Of each block that no root leads to.
        self.links: Counter[int] = Counter()
        self.reached = list(dead.values())  # Keeping each object keeps its id its own.
        todo = self.reached.copy()
        for _ in pacer.paced(iter(todo.__len__, 0)):
            if monotonic() >= pacer.deadline:
                break
            obj = todo.pop()
            found = walk.locate(obj, walk.classify(type(obj))[1])
            if found and found[0] not in walk.claimed:
                self.users.setdefault(found[0], []).append(obj)
            for child in self.hidden(obj):
                self.links[id(child)] += 1
                if id(child) not in self.origins and id(child) not in walk.seen:
                    self.origins[id(child)] = self.origins[id(obj)]
                    self.reached.append(child)
                    todo.append(child)

    def tables(self) -> list[Any]:
        return [self.origins, self.users, self.reached]

    def hidden(self, obj: Any) -> list[Any]:
        # Reference counts say nothing of what tensors hold in C++. That is the garbage's only
        # if no root leads to it, which takes a finished search to know.
        kind = "" if self.walk.queue else self.walk.classify(type(obj))[0]
        if kind == "tensor":
            return [edge[2] for edge in attempt(self.walk.torch.edges, obj) or ()]
        return self.walk.torch.node_children(obj) if kind == "node" else []

    def blocks(self) -> dict[Group, list[int]]:
        found: dict[Group, list[int]] = {}
        for block, users in self.pacer.paced(self.users.items()):
            group = self.walk.group_of[block]
            if not group.settled and self.unshared(users):
                found.setdefault(group, []).append(block)
        return found

    def origin_of(self, block: int) -> int:
        return self.origins[id(self.users[block][0])]

    def unshared(self, users: list[Any]) -> bool:
        walk = self.walk
        # A dead view may have a living base.
        for child in gc.get_referents(*users):
            if id(child) not in self.origins and walk.locate(child, walk.classify(type(child))[1]):
                return False
        tensors = [user for user in users if walk.classify(type(user))[0] == "tensor"]
        return not tensors or walk.torch.sole_users(tensors, self.links)

"""Finds the paths to the leaked blocks, or the garbage that has them."""

from __future__ import annotations

import gc
import sys
import types
from collections import Counter
from time import monotonic

from .edges import named_edges, unnamed_edge
from .garbage import SECONDS_PER_OBJECT, cycle_above, unreachable
from .limits import own_limit, owners_limit
from .objects import attempt, is_a, loaded
from .paths import LIBRARY_COST, Holder, Step, printable_path
from .table import Table
from .turns import dismantle, give_way, paced
from .walk import Walk

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .limits import Limit

YOUNG_OBJECTS = 20_000
MANY_EDGES = 1000
NEARBY_ONLY = 1 << 32  # In a group's number: it is looked for only among the program's objects.


class Search(Walk):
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

    def step_to(self, key: int) -> Step:
        """Names are worked out only for the few objects that turn out to be on a path."""
        missing = []
        while key not in self.steps:
            missing.append(key)
            key = self.parents[key]
        for child in reversed(missing):
            self.steps[child] = self.step_from(self.steps[key], key, self.seen[child])
            key = child
        return self.steps[key]

    def step_from(self, step: Step, parent: int, child: Any) -> Step:
        if step.kind in ("autograd", "cache"):  # Their insides mean nothing to the reader.
            return step
        owner = self.seen[parent]
        if self.classify(type(owner))[0] == "node":
            return Step(step, " -> autograd graph", "autograd")
        labels = self.labels.setdefault(parent, {})
        if id(child) not in labels and 0 not in labels:
            labels = self.labels[parent] = self.all_labels(owner, step, labels)
        label = labels.get(id(child))
        if not label and type(child) is types.CellType:
            label = labels.get(id(attempt(getattr, child, "cell_contents")))
        text, kind = label or unnamed_edge(owner, child)
        following = Step(step, text, kind, owner)
        if following.kind in ("list", "dict", "cache") and not following.bounded:
            if parent not in self.limits:
                self.limits[parent] = attempt(self.limit_of, owner, step)
            limit = self.limits[parent]
            following.bounded = (parent, limit) if limit else None
        return following

    def all_labels(self, owner: Any, step: Step, known: dict[int, tuple[str, str]]) -> Any:
        """The key 0 shows that they are complete."""
        edges = attempt(list, paced(named_edges(owner, step, self.locals))) or []
        edges.reverse()
        labels: Any = {}
        if len(edges) > MANY_EDGES:
            labels = Table()
            self.long_tables += labels.parts
        for key, label in (*known.items(), (0, ("", ""))):
            labels[key] = label
        while edges:
            give_way()
            text, kind, target = edges.pop()
            labels.setdefault(id(target), (text, kind))
        return labels

    def limit_of(self, container: Any, step: Step) -> Limit | None:
        limit = own_limit(container)
        if limit or step.kind != "attribute":
            return limit
        through_dict = step.parent and step.parent.kind == "vars"
        owner = step.parent.owner if step.parent and through_dict else step.owner
        return None if is_a(owner, types.ModuleType) else owners_limit(container, owner)

    def find_garbage(self, deadline: float, limit: int) -> None:
        limit = int(min(limit, (deadline - monotonic()) / SECONDS_PER_OBJECT))
        if not self.open or limit <= 0:
            return
        ours = set(map(id, self.tables()))
        dead = unreachable(self.seen, ours, deadline, limit)
        # Reference counts say nothing of what tensors hold in C++. That is the garbage's only
        # if no root leads to it, which takes a finished search to know.
        follow = not self.queue
        reached = dict(dead)
        todo = list(dead.values())
        users: dict[int, list[Any]] = {}
        links: Counter[int] = Counter()
        origin = {key: key for key in dead}
        while todo and monotonic() < deadline:
            obj = todo.pop()
            kind, read, _ = self.classify(type(obj))
            found = self.locate(obj, read)
            if found and found[0] not in self.claimed:
                users.setdefault(found[0], []).append(obj)
            hidden = []
            if follow and kind == "tensor":
                hidden = [edge[2] for edge in attempt(self.torch.edges, obj) or ()]
            elif follow and kind == "node":
                hidden = self.torch.node_children(obj)
            for child in hidden:
                links[id(child)] += 1
                if id(child) not in reached and id(child) not in self.seen:
                    reached[id(child)] = child
                    origin[id(child)] = origin[id(obj)]
                    todo.append(child)
        for group in self.open:
            blocks = [block for block in users if self.group_of[block] is group]
            blocks = [block for block in blocks if self.unshared(users[block], reached, links)]
            if 2 * sum([self.sizes[block] for block in blocks]) > group.bytes:
                names = cycle_above(dead, origin[id(users[blocks[len(blocks) // 2]][0])])
                group.garbage = "unreachable cycle: " + " -> ".join(names)
                group.settled = True
        self.open = [group for group in self.open if not group.settled]

    def unshared(self, users: list[Any], dead: dict[int, Any], links: Counter[int]) -> bool:
        # A dead view may have a living base.
        for child in gc.get_referents(*users):
            if id(child) not in dead and self.locate(child, self.classify(type(child))[1]):
                return False
        tensors = [user for user in users if self.classify(type(user))[0] == "tensor"]
        return not tensors or self.torch.sole_users(tensors, links)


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

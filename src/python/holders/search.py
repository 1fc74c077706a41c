"""Walks from named roots to the leaked blocks, within a time limit."""

from __future__ import annotations

import gc
import sys
import types
from bisect import bisect_right
from collections import Counter
from heapq import heappop, heappush
from itertools import count
from time import monotonic

from .arrays import ARRAYS, BY_HANDLE, INTERFACE, c_interface_span, instance_span
from .edges import function_edges, named_edges, unnamed_edge
from .frames import Locals, other_threads, stack
from .garbage import SECONDS_PER_OBJECT, cycle_above, unreachable
from .limits import own_limit, owners_limit
from .objects import ATOMS, attempt, c_field, class_vars, is_a, loaded, module_vars, mro, pairs
from .paths import LIBRARY_COST, QUIET_COST, Group, Holder, Step, printable_path
from .tensors import Torch
from .turns import dismantle, give_way, paced

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .limits import Limit
    from .objects import Span

# The search visits the cheapest object first. An ordinary reference costs 1.
FRAME_COST = 0.5
USER_MODULE_COST = 2.0
GRAPH_COST = 8.0  # Graphs lead back to much that has a better name.
NODE_COST = 1 / 64
BATCH = 256  # Each further batch of a container costs 1 more, so a data set starves nothing.

YOUNG_OBJECTS = 20_000


class Search:
    def __init__(self, blocks: bytes, seconds: float) -> None:
        self.start = monotonic()
        self.seconds = seconds
        words = memoryview(blocks)[: len(blocks) // 24 * 24].cast("Q").tolist()
        given = paced(zip(words[1::3], words[2::3], words[::3]))
        rows = sorted(dict.fromkeys([row for row in given if all(row[:2])]))
        self.addresses = [row[0] for row in paced(rows)]
        self.sizes = [row[1] for row in rows]
        self.groups = {number: Group() for number in paced(sorted({row[2] for row in rows}))}
        self.group_of = [self.groups[row[2]] for row in rows]
        for group, size in paced(zip(self.group_of, self.sizes)):
            group.bytes += size
        self.open = list(self.groups.values())
        self.claimed: set[int] = set()

        self.torch = Torch(self.after(0.5))
        self.locals = Locals()
        self.queue: list[tuple[float, int, int, list[Any], int]] = []
        self.order = count()
        # Keeping each object keeps its id its own, and a graph node's Python object the same.
        self.seen: dict[int, Any] = {id(globals()): None}
        self.parents: dict[int, int] = {}
        self.arrays: dict[int, tuple[int, int]] = {}
        self.steps: dict[int, Step] = {}
        self.labels: dict[int, dict[int, tuple[str, str]]] = {}
        self.kinds: dict[int, tuple[str, Callable[[Any], Span] | None, type]] = {}
        self.limits: dict[int, Limit | None] = {}
        self.user_modules = {"__main__"}

    def after(self, share: float) -> float:
        return self.start + share * self.seconds

    def run(self) -> str:
        self.add_roots()
        self.walk(self.after(0.25), LIBRARY_COST)
        # Garbage is mostly young, and a look at that is far quicker than the libraries.
        attempt(self.find_garbage, self.after(0.5), YOUNG_OBJECTS)
        self.walk(self.after(0.6))
        attempt(self.find_garbage, self.after(0.85), sys.maxsize)
        self.walk(self.after(0.85))  # The remainder is for letting go of all that was seen.
        lines = []
        for number, group in self.groups.items():
            answer = attempt(group.answer, not self.queue)
            if answer:
                fields = [printable_path(str(field)) for field in (number, *answer)]
                lines.append("\t".join(fields) + "\n")
        return "".join(lines)

    def tables(self) -> list[Any]:
        """Those that may have grown large."""
        named = [*self.labels.values(), self.labels, self.steps]
        return [
            self.groups,
            self.group_of,
            self.queue,
            *named,
            self.arrays,
            self.parents,
            self.seen,
        ]

    def push(self, cost: float, parent: int, children: list[Any], offset: int = 0) -> None:
        heappush(self.queue, (cost, next(self.order), parent, children, offset))

    def add_root(self, cost: float, text: str, kind: str, namespace: Any) -> None:
        if id(namespace) not in self.seen:
            self.seen[id(namespace)] = namespace
            self.steps[id(namespace)] = Step(None, text, kind)
            self.push(cost, id(namespace), gc.get_referents(namespace))

    def add_roots(self) -> None:
        standard = str(loaded("os", "__file__")).rpartition("/")[0] + "/"
        modules = [("__main__", sys.modules.get("__main__")), *pairs(sys.modules)]
        for name, module in paced(modules):
            if type(name) is not str or not is_a(module, types.ModuleType):
                continue
            file = module_vars(module).get("__file__")
            cost = 0.0 if name == "__main__" else LIBRARY_COST
            if (
                cost
                and type(file) is str
                and not (file.startswith(standard) or "-packages/" in file)
            ):
                cost = USER_MODULE_COST
                self.user_modules.add(name)
            self.seen[id(module)] = module
            self.add_root(cost, name, "vars", module_vars(module))
        for top in other_threads().values():
            for frame in reversed(stack(top)):
                self.seen[id(frame)] = frame
                variables = attempt(self.locals.of, frame) or {}
                self.add_root(FRAME_COST, f"{frame.f_code.co_name}() local ", "locals", variables)
                # Launchers and profilers run a script in a namespace that no module has.
                name = dict.get(frame.f_globals, "__name__")
                name = name if type(name) is str else "<globals>"
                self.add_root(FRAME_COST, name, "vars", frame.f_globals)
        names = ("last_exc", "last_value", "last_traceback")
        self.add_root(USER_MODULE_COST, "sys", "vars", {n: loaded("sys", n) for n in names})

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

    def walk(self, deadline: float, max_cost: float = float("inf")) -> None:
        seen, parents, arrays = self.seen, self.parents, self.arrays
        review = 0.0
        while self.queue and self.open and self.queue[0][0] < max_cost:
            cost, _, parent, children, offset = heappop(self.queue)
            for index in range(offset, min(offset + BATCH, len(children))):
                obj = children[index]
                if id(type(obj)) in ATOMS:
                    continue
                if give_way() > deadline:
                    self.push(cost, parent, children, index)
                    return
                key = id(obj)
                try:
                    if key not in seen and self.expand(obj, cost, parent):
                        seen[key] = obj
                        parents[key] = parent
                    if key in arrays:
                        self.vote(obj, parent, cost)
                except Exception:  # One odd object must not cost the answer.
                    seen[key] = obj
                    parents.setdefault(key, parent)
            if offset + BATCH < len(children):
                self.push(cost + 1, parent, children, offset + BATCH)
            ahead = self.queue[0][0] if self.queue else 2 * LIBRARY_COST
            if ahead >= review:
                review = ahead + 0.25
                for group in self.open:
                    group.settled = group.is_clear(ahead)
                self.open = [group for group in self.open if not group.settled]

    def expand(self, obj: Any, cost: float, parent: int) -> bool:
        kind, read, _ = self.kinds.get(id(type(obj))) or self.classify(type(obj))
        if kind == "class" and cost < LIBRARY_COST:
            module = class_vars(obj).get("__module__")
            if type(module) is not str or module not in self.user_modules:
                self.push(cost + LIBRARY_COST + QUIET_COST, parent, [obj])
                return False
        if read:
            found = self.locate(obj, read)
            if found:
                self.arrays[id(obj)] = found
        if kind == "function":
            children = [edge[2] for edge in function_edges(obj)]
        else:
            children = gc.get_referents(obj)
        if kind == "tensor":
            # In some releases the collector is shown the node, which would skip the cost.
            children = [child for child in children if self.classify(type(child))[0] != "node"]
            edges = [edge for edge in attempt(self.torch.edges, obj) or () if edge[2] is not None]
            for _, pattern, target in edges:
                self.push(cost + (GRAPH_COST if pattern == "autograd" else 1), id(obj), [target])
            if edges:
                self.labels[id(obj)] = {id(edge[2]): edge[:2] for edge in edges}
        elif kind == "node":
            self.push(cost + NODE_COST, id(obj), self.torch.node_children(obj))
        if children:
            self.push(cost + 1, id(obj), children)
        return True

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
            labels[0] = "", ""
            edges = attempt(list, paced(named_edges(owner, step, self.locals))) or []
            edges.reverse()
            while edges:
                give_way()
                text, kind, target = edges.pop()
                labels.setdefault(id(target), (text, kind))
        label = labels.get(id(child))
        if not label and type(child) is types.CellType:
            label = labels.get(id(attempt(getattr, child, "cell_contents")))
        following = Step(step, *(label or unnamed_edge(owner, child)), owner)
        if following.kind in ("list", "dict", "cache") and not following.bounded:
            if parent not in self.limits:
                self.limits[parent] = attempt(self.limit_of, owner, step)
            limit = self.limits[parent]
            following.bounded = (parent, limit) if limit else None
        return following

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
        ours = set(map(id, (self.seen, self.queue, self.steps, self.labels)))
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

"""Walks from named roots through the program's objects, the nearest first, within a time limit."""

from __future__ import annotations

import gc
import sys
import types
from heapq import heappop, heappush
from itertools import count

from .blocks import Blocks
from .edges import function_edges
from .frames import Locals, other_threads, stack
from .objects import ATOMS, attempt, class_vars, is_a, loaded, module_vars, pairs
from .paths import LIBRARY_COST, QUIET_COST, Step
from .table import PARTS, Table
from .turns import LONG_LIST, backwards, give_way, paced

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .limits import Limit

# The search visits the cheapest object first. An ordinary reference costs 1.
FRAME_COST = 0.5
USER_MODULE_COST = 2.0
GRAPH_COST = 8.0  # Graphs lead back to much that has a better name.
NODE_COST = 1 / 64
BATCH = 256  # Each further batch of a container costs 1 more, so a data set starves nothing.


class Frontier(Blocks):
    """The objects that have been seen, and those that come next."""

    def __init__(self, blocks: bytes, seconds: float) -> None:
        super().__init__(blocks, seconds)
        self.locals = Locals()
        self.queue: list[tuple[float, int, int, list[Any], int]] = []
        self.order = count()
        # Keeping each object keeps its id its own, and a graph node's Python object the same.
        self.seen = Table()
        self.seen[id(globals())] = None
        self.parents = Table()
        self.deferred: set[int] = set()  # Libraries' classes, which every instance leads to.
        self.arrays: dict[int, tuple[int, int]] = {}
        self.steps: dict[int, Step] = {}
        self.labels = Table()  # For an object, the text and kind of its reference to each child.
        self.long_tables: list[Any] = []
        self.limits: dict[int, Limit | None] = {}
        self.user_modules = {"__main__"}

    def tables(self) -> list[Any]:
        """Those that may have grown large."""
        blocks = [self.open, self.groups, self.group_of, self.addresses, self.sizes]
        parts = [*self.labels.parts, *self.parents.parts, *self.seen.parts]
        return [*blocks, *self.long_tables, self.queue, self.steps, self.arrays, *parts]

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


class Walk(Frontier):
    def walk(self, deadline: float, max_cost: float = float("inf")) -> None:
        seen, parents, arrays = self.seen.parts, self.parents.parts, self.arrays
        deferred, review = self.deferred, 0.0
        while self.queue and self.open and self.queue[0][0] < max_cost and give_way() <= deadline:
            cost, _, parent, children, offset = heappop(self.queue)
            for index in range(offset, min(offset + BATCH, len(children))):
                obj = children[index]
                if id(type(obj)) in ATOMS:
                    continue
                key = id(obj)
                part = key % PARTS
                is_new = key not in seen[part] and (cost >= LIBRARY_COST or key not in deferred)
                if not is_new and key not in arrays:
                    continue
                if give_way() > deadline:
                    self.push(cost, parent, children, index)
                    return
                try:
                    if is_new and self.expand(obj, cost, parent):
                        seen[part][key] = obj
                        parents[part][key] = parent
                    if key in arrays:
                        self.vote(obj, parent, cost)
                except Exception:  # One odd object must not cost the answer.
                    seen[part][key] = obj
                    parents[part].setdefault(key, parent)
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
                self.deferred.add(id(obj))
                return False
        if read:
            found = self.locate(obj, read)
            if found:
                self.arrays[id(obj)] = found
        if kind == "function":
            children = [edge[2] for edge in function_edges(obj)]
        elif type(obj) is list and len(obj) > LONG_LIST:
            children = backwards(obj)  # The order in which the collector is shown them.
        else:
            children = gc.get_referents(obj)
        if len(children) > LONG_LIST:
            self.long_tables.append(children)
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
        """Is told of each reference to an array in one of the blocks."""
        raise NotImplementedError

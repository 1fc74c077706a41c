"""Finds the Python objects that keep leaked device memory alive.

The library runs this text inside the traced program, on a thread of its own, and calls find().
Everything it meets is the program's, so it never applies an operator, getattr() or isinstance()
to such an object, or to its class: each may run the program's code. It goes by id(), by
gc.get_referents() and by descriptors that are written in C.

Where another thread must not run between two operations, they are chained as iterators over C
functions and drained by a single call, since the GIL changes hands only between bytecodes.
"""

# ruff: noqa: BLE001
# Whatever an odd object raises, the search goes on and the program never hears of it.

from __future__ import annotations

import gc
import sys
import types
from _thread import _local, get_ident
from bisect import bisect_right
from collections import Counter, deque
from heapq import heappop, heappush
from itertools import chain, compress, count, islice, repeat, starmap, tee
from operator import and_, eq, is_not, le, not_
from time import monotonic, sleep

TYPE_CHECKING = False  # Importing typing costs more than most searches.
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any

    Span = tuple[int, int]  # An address, and how many bytes the object shows of what is there.
    Edge = tuple[str, str, Any]  # The text in a path, the pattern it suggests, the target.

# The search visits the cheapest object first. An ordinary reference costs 1.
FRAME_COST = 0.5
USER_MODULE_COST = 2.0
GRAPH_COST = 8.0  # Graphs lead back to much that has a better name.
NODE_COST = 1 / 64
LIBRARY_COST = 1e6
QUIET_COST = 16.0  # A lead that nothing has challenged for this long is final.
BATCH = 256  # Each further batch of a container costs 1 more, so a data set starves nothing.

MAX_PATH = 200
UNKNOWN_SIZE = 1 << 62
ROUNDING_BYTES = 4096  # Allocators round up, which must not make a scalar look like a view.
SECONDS_PER_OBJECT = 5e-6  # Of the test for garbage, whose passes cannot be interrupted.
YOUNG_OBJECTS = 20_000
CO_OPTIMIZED = 1
INTERFACE = "__cuda_array_interface__"

ATOMS = frozenset(map(id, (str, bytes, int, float, bool, complex, type(None), types.CodeType)))
SUSPENDED = {
    id(types.GeneratorType): "gi_frame",
    id(types.CoroutineType): "cr_frame",
    id(types.AsyncGeneratorType): "ag_frame",
}
C_FIELDS = (types.GetSetDescriptorType, types.MemberDescriptorType)

mro = type.__dict__["__mro__"].__get__
class_vars = type.__dict__["__dict__"].__get__
class_name = type.__dict__["__name__"].__get__
module_vars = class_vars(types.ModuleType)["__dict__"].__get__


def is_a(obj: Any, base: Any) -> bool:
    return base is not None and type.__subclasscheck__(base, type(obj))


def attempt(function: Any, *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except Exception:
        return None


def c_field(cls: type, name: str) -> Any:
    """The getter of a field written in C, whatever subclasses have put in front of it."""
    for base in mro(cls):
        field = class_vars(base).get(name)
        if type(field) is C_FIELDS[0] or type(field) is C_FIELDS[1]:
            return field.__get__
    return None


def loaded(module: str, name: str) -> Any:
    found = sys.modules.get(module)
    return module_vars(found).get(name) if is_a(found, types.ModuleType) else None


def pairs(mapping: Any) -> Iterator[tuple[Any, Any]]:
    # dict.copy() may compare keys, and a loop over the original fails if it changes.
    flat = list(chain.from_iterable(chain.from_iterable(map(dict.items, [mapping]))))
    return zip(flat[::2], flat[1::2])


def describe(key: Any, nested: bool = False) -> str:
    if type(key) is str or type(key) is bytes:
        return repr(key[:40])
    if type(key) is tuple and not nested:
        return ", ".join([describe(part, True) for part in key[:4]]) or "()"
    text = attempt(repr, key) if id(type(key)) in ATOMS else None
    return text or f"<{class_name(type(key))}>"


def fit(path: str) -> str:
    if len(path) > MAX_PATH:
        path = f"{path[: MAX_PATH // 2 - 2]}...{path[1 - MAX_PATH // 2 :]}"
    return "".join([letter if letter.isprintable() else "?" for letter in path])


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
            now = map(dict.items, starmap(sys._current_frames, [()]))
            unmoved, verdict = tee(map(le, [tops.items()], now))
            # The frame, the box, the bound method and the argument of getrefcount.
            unshared = map(eq, map(sys.getrefcount, box), [4])
            doomed = chain.from_iterable(compress([names], map(and_, unmoved, unshared)))
            list(map(box[0].pop, doomed, repeat(None)))
            if not next(verdict):
                return False
            for value in values.values():
                self.passed.update(map(id, value[:4] if type(value) is tuple else [value]))
        self.known[id(frame)] = frame, values
        return True


def refuse_calls(frame: types.FrameType, event: str, argument: object) -> None:
    if event == "call":
        raise RuntimeError


class Torch:
    """PyTorch's tensors and graphs, through the C classes that subclasses cannot alter."""

    def __init__(self, patience: float) -> None:
        self.base = loaded("torch._C", "TensorBase") or loaded("torch._C", "_TensorBase")
        # data_ptr() would copy a copy-on-write tensor, and is 0 for an empty slice.
        self.address = loaded("torch._C", "_data_address")
        self.patience = patience
        self.fields: dict[int, list[tuple[Any, Any]]] = {}
        saved = class_vars(loaded("torch._C._autograd", "SavedTensor") or object)
        self.raw = [saved[name].__get__ for name in ("data", "unpack_hook") if name in saved]
        engine = [
            loaded("torch.autograd.graph", "_engine_run_backward"),
            loaded("torch.autograd", "backward"),
            loaded("torch.autograd", "grad"),
        ]
        self.engine = {id(f.__code__) for f in engine if type(f) is types.FunctionType}

    def get(self, tensor: Any, name: str) -> Any:
        return getattr(self.base, name).__get__(tensor)

    def span(self, tensor: Any) -> Span:
        if self.get(tensor, "_python_dispatch"):  # Even its size may come from Python code.
            return self.address(tensor) if self.address else 0, UNKNOWN_SIZE
        address = (self.address or self.base.data_ptr)(tensor)
        return address, self.base.numel(tensor) * self.base.element_size(tensor)

    def edges(self, tensor: Any) -> list[Edge]:
        base = self.get(tensor, "_base")
        edges: list[Edge] = [("", "", base)]
        if self.get(tensor, "requires_grad"):
            # Asking a view whose data has changed would rebuild its part of the graph.
            if base is None or self.get(tensor, "_version") == 0:
                node = self.get(tensor, "grad_fn")
                edges.append((" -> autograd graph", "autograd", node))
                if node is None or self.get(tensor, "retains_grad"):  # Or else .grad warns.
                    edges.append((".grad", "attribute", self.get(tensor, "grad")))
        else:
            edges.append((".grad", "attribute", self.get(tensor, "grad")))
        if not self.get(tensor, "_python_dispatch") and self.get(tensor, "is_sparse"):
            edges += [("", "", self.base._values(tensor)), ("", "", self.base._indices(tensor))]
        return edges

    def node_children(self, node: Any) -> list[Any]:
        cls = type(node)
        if id(cls) not in self.fields:
            names = [name for base in mro(cls) for name in class_vars(base) if type(name) is str]
            self.fields[id(cls)] = [
                (c_field(cls, name), c_field(cls, name[4:]) or c_field(cls, name[5:]))
                for name in names
                if name.startswith("_raw_saved_")
            ]
        children = [edge[0] for edge in attempt(c_field(cls, "next_functions"), node) or ()]
        if not children:
            children.append(attempt(c_field(cls, "variable"), node))
        if self.fields[id(cls)] and self.engine_is_idle():
            for raw, unpacked in self.fields[id(cls)]:
                saved = attempt(raw, node) if self.raw else self.unpack(unpacked, node)
                for one in saved if type(saved) is tuple else [saved]:
                    children += [attempt(get, one) for get in self.raw] if self.raw else [one]
        return children

    def unpack(self, getter: Any, node: Any) -> Any:
        # Older releases do not tell whether there is an unpack hook, so it is stopped on entry.
        previous = sys.getprofile()
        sys.setprofile(refuse_calls)
        try:
            return getter(node)
        except Exception:
            return None
        finally:
            sys.setprofile(previous)

    def engine_is_idle(self) -> bool:
        # A backward pass releases saved tensors without holding the GIL.
        while any(id(top.f_code) in self.engine for top in other_threads().values()):
            if monotonic() > self.patience:
                return False
            sleep(0.001)
        return True

    def sole_users(self, tensors: list[Any], links: Counter[int]) -> bool:
        """Whether C++ has no reference to them but `links`, and no other tensor has the storage."""
        for tensor in tensors:
            users = attempt(getattr(self.base, "_use_count", None), tensor)
            if users is not None and users > 1 + links[id(tensor)]:
                return False
        storage = attempt(getattr(self.base, "untyped_storage", None), tensors[0])
        handle = attempt(c_field(type(storage), "_cdata"), storage)
        users = attempt(loaded("torch._C", "_storage_Use_Count"), handle)
        return users is None or users <= len(tensors) + 1


def storage_span(storage: Any) -> Span:
    base = loaded("torch._C", "StorageBase")
    if base.device.__get__(storage).type == "meta":  # The pointer of a fake one warns.
        return 0, 0
    return base.data_ptr(storage), UNKNOWN_SIZE


def cupy_span(array: Any) -> Span:
    return c_field(type(array), "data")(array).ptr, c_field(type(array), "nbytes")(array)


def pointer_span(pointer: Any) -> Span:
    return c_field(type(pointer), "ptr")(pointer), UNKNOWN_SIZE


def interface_span(interface: Any) -> Span:
    if type(interface) is not dict:
        return 0, 0
    data, shape, typestr = map(interface.get, ("data", "shape", "typestr"))
    if type(data) is not tuple or type(shape) is not tuple or type(typestr) is not str:
        return 0, 0
    if any(type(number) is not int for number in (data[0], *shape)):
        return 0, 0
    size = int(typestr[2:]) if typestr[2:].isdecimal() else UNKNOWN_SIZE
    for extent in shape:
        size *= extent
    return data[0], size


def c_interface_span(array: Any) -> Span:
    return interface_span(c_field(type(array), INTERFACE)(array))


def instance_span(obj: Any) -> Span:
    # Asking for __dict__ would build one, so that waits for a value that looks the part.
    for child in gc.get_referents(obj):
        if type(child) is dict and INTERFACE in child:
            return interface_span(child[INTERFACE])
        if type(child) is dict and "typestr" in child:
            return interface_span(dict.get(c_field(type(obj), "__dict__")(obj), INTERFACE))
    return 0, 0


# Module, class, and a reader that makes no CUDA call. Tensors need more, and have a class above.
ARRAYS: list[tuple[str, str, Callable[[Any], Span]]] = [
    ("torch._C", "StorageBase", storage_span),
    ("cupy._core.core", "_ndarray_base", cupy_span),
    ("cupy._core.core", "ndarray", cupy_span),
    ("cupy.cuda.memory", "MemoryPointer", pointer_span),
]


class Step:
    """The end of a path. Paths that differ only in indexes or by recursion have equal keys."""

    __slots__ = ("depth", "key", "kind", "parent", "text")

    def __init__(self, parent: Step | None, text: str, kind: str) -> None:
        self.parent, self.text, self.kind = parent, text, kind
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

    def verdict(self) -> tuple[str, str]:
        ends = list(self.blocks.values())
        depth = min([end.depth for end in ends])
        # The highest index shows how far the container has grown.
        shortest = [end.path() for end in reversed(ends) if end.depth == depth]
        steps = max(shortest, key=lambda path: [step.index() for step in path])
        return self.pattern(ends, steps), "".join([step.text for step in steps])

    def pattern(self, ends: list[Step], steps: list[Step]) -> str:
        kinds = [step.kind for step in steps]
        for kind in ("traceback", "cache", "autograd"):
            if kind in kinds:
                return kind
        if self.bytes > 4 * self.visible + ROUNDING_BYTES * len(ends):
            return "view"
        # What grows is where the paths fan out most, not the last container on the way.
        tree: set[Step] = set()
        for end in ends:
            step: Step | None = end
            while step and step not in tree:
                tree.add(step)
                step = step.parent
        width = Counter([step.depth for step in tree])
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
        if lead >= 0.9 * self.bytes:
            return True
        return lead > self.bytes - self.claimed and cost > self.last_vote + QUIET_COST

    def verdict(self, finished: bool) -> tuple[str, str] | None:
        if self.garbage:
            return "garbage", self.garbage
        # The variables of the last iteration hold a few blocks of any leak, and are not to blame.
        if 2 * self.claimed >= self.bytes or (not finished and len(self.leader.blocks) >= 16):
            return self.leader.verdict()
        return None


class Search:
    def __init__(self, blocks: bytes, seconds: float) -> None:
        self.start = monotonic()
        self.seconds = seconds
        words = memoryview(blocks)[: len(blocks) // 24 * 24].cast("Q").tolist()
        rows = sorted({row for row in zip(words[1::3], words[2::3], words[::3]) if all(row[:2])})
        self.addresses = [row[0] for row in rows]
        self.sizes = [row[1] for row in rows]
        self.groups = {number: Group() for number in sorted({row[2] for row in rows})}
        self.owners = [self.groups[row[2]] for row in rows]
        for group, size in zip(self.owners, self.sizes):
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
            verdict = attempt(group.verdict, not self.queue)
            if verdict:
                lines.append(f"{number}\t{verdict[0]}\t{fit(verdict[1])}\n")
        return "".join(lines)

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
        for name, module in modules:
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
                if monotonic() > deadline:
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
        group = self.owners[block]
        if group.settled or self.arrays.get(parent, (-1,))[0] == block:  # A view's base.
            return
        step = self.step_from(self.step_to(parent), parent, obj)
        holder = group.holders.get(step.key) or group.holders.setdefault(step.key, Holder())
        holder.visible += visible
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
            for text, kind, target in attempt(list, self.edges(owner, step)) or ():
                labels.setdefault(id(target), (text, kind))
        label = labels.get(id(child))
        if not label and type(child) is types.CellType:
            label = labels.get(id(attempt(getattr, child, "cell_contents")))
        return Step(step, *(label or unnamed_edge(owner, child)))

    def edges(self, obj: Any, step: Step) -> Iterator[Edge]:
        cls = type(obj)
        if is_a(obj, dict):
            yield from dict_edges(obj, step)
        for base in (list, tuple, deque):
            if is_a(obj, base):
                items = list(chain.from_iterable(map(base.__iter__, [obj])))
                yield from ((f"[{index}]", "list", item) for index, item in enumerate(items))
        if cls is types.FunctionType:
            yield from function_edges(obj)
        elif cls is types.FrameType or id(cls) in SUSPENDED:
            frame = obj if cls is types.FrameType else getattr(obj, SUSPENDED[id(cls)])
            for name, value in self.locals.of(frame).items() if frame else ():
                yield f" -> {frame.f_code.co_name}() local {name}", "frame", value
        elif not (cls is types.TracebackType or is_a(obj, type) or is_a(obj, _local)):
            yield from attribute_edges(obj)

    def find_garbage(self, deadline: float, limit: int) -> None:
        limit = int(min(limit, (deadline - monotonic()) / SECONDS_PER_OBJECT))
        if not self.open or limit <= 0:
            return
        dead = self.unreachable(deadline, limit)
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
            blocks = [block for block in users if self.owners[block] is group]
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

    def unreachable(self, deadline: float, limit: int) -> dict[int, Any]:
        """The objects that only each other refer to, found as the collector would.

        Leaving objects out is sound: whatever they refer to then counts as held from outside.
        """
        level = tracked_objects()[::-1]
        level = list(
            islice(compress(level, map(not_, map(self.seen.__contains__, map(id, level)))), limit)
        )
        pool: dict[int, Any] = {}
        ours = set(map(id, (pool, self.seen, self.queue, self.steps, self.labels)))
        while level:
            fresh = {id(obj): obj for obj in level if id(obj) not in ours}
            pool.update(fresh)
            level = [
                obj
                for obj in without_atoms(gc.get_referents(*fresh.values()))
                if (type(obj) is tuple or not gc.is_tracked(obj))
                and id(obj) not in pool
                and id(obj) not in self.seen
            ]
            fresh.clear()
            if monotonic() + SECONDS_PER_OBJECT / 4 * (len(pool) + len(level)) > deadline:
                return {}
        # Other threads move references while the living are weeded out, so only a count that
        # finds no outside reference at all is proof.
        while monotonic() + SECONDS_PER_OBJECT / 4 * len(pool) < deadline:
            keys = held_from_outside(pool)
            if not keys:
                return pool
            while keys and monotonic() < deadline:
                keys = pool.keys() & map(id, gc.get_referents(*map(pool.pop, keys)))
        return {}


def tracked_objects() -> list[Any]:
    """All that the collector tracks but tuples, oldest first."""
    # A tuple that another thread is still filling must not gain a reference, or resizing it
    # fails. Finished ones are found through their owners, along with what is not tracked.
    everything: list[Any] = []
    kept: list[Any] = []
    wanted = compress(everything, map(is_not, map(type, everything), repeat(tuple)))
    fill = map(everything.extend, map(gc.get_objects, [2, 1, 0]))
    list(chain(fill, map(kept.extend, [wanted]), map(list.clear, [everything])))
    objects = kept.copy()
    kept.clear()  # It is among its own items.
    return objects


def without_atoms(objects: list[Any]) -> Iterable[Any]:
    return compress(objects, map(not_, map(ATOMS.__contains__, map(id, map(type, objects)))))


def held_from_outside(pool: dict[int, Any]) -> set[int]:
    keys = list(pool)
    pool[0] = object()  # Its count is that of an object with no references but ours.
    frames: list[int] = []
    if sys.version_info >= (3, 14):
        # Frames show references that they have only borrowed, each of which repeats a real one.
        frames = [
            k for k in keys if id(type(pool[k])) in SUSPENDED or type(pool[k]) is types.FrameType
        ]
    others = pool.keys() - frames
    singles = map(set, map(map, repeat(id), map(gc.get_referents, map(pool.get, frames))))
    targets = map(id, chain.from_iterable(map(gc.get_referents, map(pool.get, others))))
    counts = map(sys.getrefcount, pool.values())
    numbers = list(chain(counts, targets, chain.from_iterable(singles)))
    del pool[0]
    ours = numbers[len(keys)]
    inside = Counter(numbers[len(keys) + 1 :])
    return {key for key, total in zip(keys, numbers) if total - ours != inside.get(key, 0)}


def cycle_above(dead: dict[int, Any], key: int) -> list[str]:
    """The types in a cycle that holds a dead object, all of which have a dead referrer."""
    referrer = {
        id(child): parent for parent, obj in dead.items() for child in gc.get_referents(obj)
    }
    trail: dict[int, int] = {}
    while key not in trail:
        trail[key] = len(trail)
        key = referrer[key]
    cycle = [dead[member] for member in reversed(list(trail)[trail[key] :])]
    # Whether an instance has a dict of its own depends on the version of Python.
    cycle = [obj for obj in cycle if type(obj) is not dict] or cycle
    names = list(dict.fromkeys([class_name(type(obj)) for obj in cycle]))
    first = names.index(min(names))
    return [*names[first:], *names[: first + 1]]


def function_edges(function: types.FunctionType) -> Iterator[Edge]:
    code = function.__code__
    for name, cell in zip(code.co_freevars, function.__closure__ or ()):
        yield f" -> closure {name}", "closure", attempt(getattr, cell, "cell_contents")
    if type(function.__defaults__) is tuple:
        names = code.co_varnames[: code.co_argcount]
        for name, value in zip(reversed(names), reversed(function.__defaults__)):
            yield f" -> default {name}", "closure", value
    if function.__kwdefaults__ is not None:
        for name, value in pairs(function.__kwdefaults__):
            yield f" -> default {name if type(name) is str else '?'}", "closure", value
    # Reading __dict__ would give every function one.
    for child in gc.get_referents(function):
        if type(child) is dict and child is not function.__kwdefaults__:
            yield ".__globals__" if child is function.__globals__ else "", "vars", child


def variable_edge(name: str, value: Any) -> Edge:
    if name in ("_modules", "_parameters", "_buffers") and is_a(value, dict):
        return "", "children", value  # Where a torch module keeps what reads as its attributes.
    return f".{name}", "attribute", value


def dict_edges(mapping: Any, step: Step) -> Iterator[Edge]:
    for key, value in pairs(mapping):
        if step.kind == "threads":
            yield " (thread-local)", "vars", value
        elif type(key) is str and step.kind == "locals":
            yield key, "frame", value
        elif type(key) is str and step.kind == "vars":
            yield variable_edge(key, value)
        elif type(key) is str and step.kind == "children":
            yield f"[{key}]" if key.isdecimal() else f".{key}", "child", value
        elif id(type(value)) not in ATOMS:
            yield f"[{describe(key)}]", "dict", value
        if id(type(key)) not in ATOMS:
            yield ".keys()", "dict", key


def attribute_edges(obj: Any) -> Iterator[Edge]:
    cls = type(obj)
    namespace = attempt(c_field(cls, "__dict__"), obj)
    if type(namespace) is dict:
        yield "", "vars", namespace
        # From 3.11 the collector is shown the values with no dict in between.
        yield from (variable_edge(k, v) for k, v in pairs(namespace) if type(k) is str)
    if is_a(obj, BaseException):
        for name in ("__traceback__", "__cause__", "__context__", "args"):
            yield f".{name}", "traceback", c_field(BaseException, name)(obj)
    bound = cls is types.MethodType or is_a(obj, loaded("_functools", "partial"))
    for base in mro(cls):
        for name, field in list(class_vars(base).items()):
            if type(field) is types.MemberDescriptorType and type(name) is str:
                yield f".{name}", "closure" if bound else "attribute", attempt(field.__get__, obj)


def unnamed_edge(owner: Any, child: Any) -> tuple[str, str]:
    cls = type(owner)
    if child is cls:
        return ".__class__", "attribute"
    if cls is loaded("_functools", "_lru_cache_wrapper"):
        return " (lru_cache)", "cache"
    if cls is types.TracebackType:
        return "", "traceback"
    if cls is types.CellType or type(child) is types.FrameType:
        return "", ""
    if type(child) is dict and is_a(owner, type):
        return "", "vars"
    if type(child) is dict and is_a(owner, _local):
        return "", "threads"
    if is_a(owner, set) or is_a(owner, frozenset):
        return "{...}", "list"
    kind = "frame" if cls is types.FrameType or id(cls) in SUSPENDED else "list"
    return f" -> {class_name(type(child))}", "dict" if is_a(owner, dict) else kind


def search(blocks: bytes, seconds: float) -> str:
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
        return Search(blocks, seconds).run()
    finally:
        while guards:
            attempt(getattr(guards.pop(), "__exit__", None), None, None, None)


def find(blocks: bytes, seconds: float) -> str:
    """Returns a line of GROUP, PATTERN and PATH, between tabs, for each group with a holder.

    `blocks` is native uint64 triples of group, address and size.
    """
    collecting = gc.isenabled()
    gc.disable()  # A collection would free the very garbage that may be the answer.
    try:
        return search(blocks, seconds)
    except BaseException:
        return ""
    finally:
        if collecting:
            gc.enable()

"""What PyTorch holds in C++, where the garbage collector cannot look."""

from __future__ import annotations

import gc
import sys
import types
from collections import Counter
from itertools import compress
from time import monotonic, sleep

from .arrays import UNKNOWN_SIZE
from .frames import other_threads, still_at
from .objects import attempt, c_field, class_vars, is_a, loaded, mro

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .objects import Edge, Span

GRADIENT_WRITERS = frozenset(("grad", "_grad", "setattr", "delattr"))


def refuse_calls(frame: types.FrameType, event: str, argument: object) -> None:
    if event == "call":
        raise RuntimeError


class Autograd:
    """The nodes of PyTorch's graphs, and what they have saved."""

    def __init__(self, deadline: float) -> None:
        """After the deadline, it no longer waits for a backward pass to end."""
        self.deadline = deadline
        self.fields: dict[int, list[tuple[Any, Any]]] = {}
        saved = class_vars(loaded("torch._C._autograd", "SavedTensor") or object)
        self.raw = [saved[name].__get__ for name in ("data", "unpack_hook") if name in saved]
        engine = [
            loaded("torch.autograd.graph", "_engine_run_backward"),
            loaded("torch.autograd", "backward"),
            loaded("torch.autograd", "grad"),
        ]
        self.engine = {id(f.__code__) for f in engine if type(f) is types.FunctionType}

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
            if monotonic() > self.deadline:
                return False
            sleep(0.001)
        return True


class Torch(Autograd):
    """PyTorch's tensors and graphs, through the C classes that subclasses cannot alter."""

    def __init__(self, deadline: float) -> None:
        super().__init__(deadline)
        self.base = loaded("torch._C", "TensorBase") or loaded("torch._C", "_TensorBase")
        # data_ptr() would copy a copy-on-write tensor, and is 0 for an empty slice.
        self.address = loaded("torch._C", "_data_address")

    def get(self, tensor: Any, name: str) -> Any:
        return getattr(self.base, name).__get__(tensor)

    def span(self, tensor: Any) -> Span:
        if self.get(tensor, "_python_dispatch"):  # Even its size may come from Python code.
            return self.address(tensor) if self.address else 0, UNKNOWN_SIZE
        address = (self.address or self.base.data_ptr)(tensor)
        return address, self.base.numel(tensor) * self.base.element_size(tensor)

    def form(self, tensor: Any) -> tuple[str, tuple[int, ...]]:
        if self.get(tensor, "_python_dispatch"):
            raise TypeError
        return str(self.get(tensor, "dtype")).partition(".")[2], self.get(tensor, "shape")

    def plain(self, tensor: Any) -> list[Any]:
        """The tensors with its memory: itself, or those that it wraps, as a DTensor does."""
        if not is_a(tensor, self.base):
            return []
        if not self.get(tensor, "_python_dispatch"):
            return [tensor]
        inside = gc.get_referents(tensor)
        inside += gc.get_referents(*[part for part in inside if type(part) is dict])
        inside = [part for part in inside if is_a(part, self.base)]
        return [part for part in inside if not self.get(part, "_python_dispatch")]

    def size(self, tensor: Any) -> int:
        return sum([self.span(part)[1] for part in self.plain(tensor)])

    def edges(self, tensor: Any) -> list[Edge]:
        base = self.get(tensor, "_base")
        edges: list[Edge] = [("", "", base)]
        if self.get(tensor, "requires_grad"):
            # Asking a view whose data has changed would rebuild its part of the graph.
            if base is None or self.get(tensor, "_version") == 0:
                node = self.get(tensor, "grad_fn")
                edges.append((" -> autograd graph", "autograd", node))
                if node is None or self.get(tensor, "retains_grad"):  # Or else .grad warns.
                    edges.append((".grad", "attribute", self.gradient(tensor)))
        else:
            edges.append((".grad", "attribute", self.gradient(tensor)))
        if not self.get(tensor, "_python_dispatch") and self.get(tensor, "is_sparse"):
            edges += [("", "", self.base._values(tensor)), ("", "", self.base._indices(tensor))]
        return edges

    def gradient(self, tensor: Any) -> Any:
        """Its .grad, unless another thread may be changing that.

        `tensor.grad = None` lets go of the GIL while it destroys the old gradient, which is
        still in place until then, and a backward pass stores a new one without the GIL.
        """
        tops = other_threads()
        for top in tops.values():
            code = top.f_code
            if id(code) in self.engine or not GRADIENT_WRITERS.isdisjoint(code.co_names):
                return None
        return next(map(self.base.grad.__get__, compress([tensor], still_at(tops))), None)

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

"""Finds the best name for each block, and its role."""

from __future__ import annotations

import sys

from .arrays import jax_class
from .models import (
    merged_path,
    module_class,
    named_members,
    named_parts,
    optimized,
    optimizer_class,
    optimizer_state,
    shown_path,
)
from .objects import class_name, class_vars, is_a
from .paths import LIBRARY_COST, Group, Step
from .search import Search
from .turns import paced

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

CACHE_NAMES = (
    *("past_key_values", "kv_cache", "key_cache", "value_cache", "cached_key", "cached_value"),
    *(".k_cache", ".v_cache", ".cache_k", ".cache_v"),
)
FLAX_COLLECTIONS = ("params", "batch_stats")


def path_text(step: Step) -> str:
    return "".join([each.text for each in step.path()])


class Sighting:
    """The array that shows the most of a block, and the way to it."""

    def __init__(self, array: Any, shown: int, step: Step, role: str) -> None:
        self.array, self.shown, self.step, self.role = array, shown, step, role


class Sightings(Search):
    """Walks the program's own objects, and none that only libraries lead to."""

    def __init__(self, blocks: bytes, seconds: float) -> None:
        super().__init__(blocks, seconds)
        self.failing = 0  # The thread whose request failed, if any.
        self.open = [Group()]
        self.open[0].bytes = 1  # Nothing votes for it, so the walk goes on until we close it.
        self.found: dict[int, Sighting] = {}
        self.bases = module_class(), optimizer_class()
        self.modules: list[Any] = []
        self.optimizers: list[Any] = []
        self.paths: dict[int, tuple[str, str]] = {}
        self.names: dict[int, str] = {}

    def tables(self) -> list[Any]:
        return [self.found, self.paths, self.names, *super().tables()]

    def add_root(self, cost: float, text: str, kind: str, namespace: Any) -> None:
        if cost == LIBRARY_COST:
            self.seen[id(namespace)] = namespace
        elif text != "sys":  # What the traceback of a failure holds is not its cause.
            super().add_root(cost, text, kind, namespace)

    def expand(self, obj: Any, cost: float, parent: int) -> bool:
        if is_a(obj, self.bases[0]):
            self.modules.append(obj)
        elif is_a(obj, self.bases[1]):
            self.optimizers.append(obj)
        return super().expand(obj, cost, parent)

    def vote(self, obj: Any, parent: int, cost: float) -> None:
        block, shown = self.arrays[id(obj)]
        shown = shown if shown <= self.sizes[block] else 0
        known = self.found.get(block)
        if not known or shown > known.shown:
            step = self.step_from(self.step_to(parent), parent, obj)
            self.found[block] = Sighting(obj, shown, step, self.role_by_path(obj, parent, step))
        if len(self.found) == len(self.addresses) and not self.failing:
            self.open = []

    def role_by_path(self, array: Any, parent: int, step: Step) -> str:
        text = path_text(step)
        if "autograd" not in text and any(name in text for name in CACHE_NAMES):
            return "kv-cache"
        if not is_a(array, jax_class()):
            return ""
        homes = []
        while parent in self.parents:
            cls = type(self.seen[parent])
            home = class_vars(cls).get("__module__")
            homes.append(f"{home}.{class_name(cls)}" if type(home) is str else "")
            parent = self.parents[parent]
        if any(home.startswith(("optax.", "flax.nnx.training.optimizer.Opt")) for home in homes):
            return "optimizer"
        in_flax = "flax" in sys.modules and any(name in text for name in FLAX_COLLECTIONS)
        if in_flax or any(home.endswith(("variablelib.Param", "lib.BatchStat")) for home in homes):
            return "gradients" if "grad" in text else "weights"
        return ""


class OwnNames(Sightings):
    """A module's or an optimizer's own name for a tensor is better than any other."""

    def name(self, tensor: Any, owner: Any, pieces: list[str], role: str) -> None:
        for part in self.torch.plain(tensor):
            place = self.locate(part, self.torch.span)
            known = place and self.found.get(place[0])
            if not place or (known and known.role and known.shown > place[1]):
                continue
            step = self.step_to(id(owner))
            for piece in pieces:
                step = Step(step, piece, "attribute")
            is_cache = any(name in piece for piece in pieces for name in CACHE_NAMES)
            self.found[place[0]] = Sighting(part, place[1], step, "kv-cache" if is_cache else role)

    def name_model(self, model: Any) -> None:
        for path, module in named_parts(model):
            self.paths[id(module)] = class_name(type(module)), merged_path(shown_path(model, path))
            for kind in ("_parameters", "_buffers"):
                for name, tensor in paced(named_members(module, kind)):
                    if id(tensor) in self.names:
                        continue
                    text = self.names[id(tensor)] = f"{path}.{name}" if path else name
                    pieces = [f".{piece}" for piece in text.split(".")]
                    self.name(tensor, model, pieces, "weights")
                    if kind == "_parameters" and self.torch.get(tensor, "is_leaf"):
                        gradient = self.torch.gradient(tensor)
                        self.name(gradient, model, [*pieces, ".grad"], "gradients")

    def name_state(self, optimizer: Any) -> None:
        for parameter in paced(optimized(optimizer)):  # They need not be in any module.
            block = self.arrays.get(id(parameter), (-1,))[0]
            if block in self.found and not self.found[block].role:
                self.found[block].role = "weights"
        for parameter, name, part in optimizer_state(optimizer):
            known = self.names.get(id(parameter), "<Parameter>")
            self.name(part, optimizer, [".state", f"[{known}]", f"[{name!r}]"], "optimizer")

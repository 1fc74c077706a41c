"""Names the largest live blocks, and says which are weights, gradients and optimizer state."""

from __future__ import annotations

import sys
from collections import Counter

from .arrays import array_form, jax_class
from .models import (
    merged_path,
    module_class,
    named_members,
    named_parts,
    optimized,
    optimizer_class,
    optimizer_state,
    outermost,
    shown_path,
)
from .objects import attempt, class_name, class_vars, is_a, loaded
from .paths import LIBRARY_COST, Group, Step, printable_path
from .search import YOUNG_OBJECTS, Search, search
from .step import describe_step, thread_variables
from .turns import Turn, paced

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

NO_SITE = 0xFFFFFFFF
LISTED_TENSORS = 1000
ROLES = ("weights", "gradients", "optimizer", "kv-cache")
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


class Census(Search):
    """Walks the program's own objects, and none that only libraries lead to."""

    def __init__(self, rows: bytes, seconds: float) -> None:
        super().__init__(rows, seconds)
        words = memoryview(rows).cast("Q").tolist()
        self.rows = list(paced(zip(words[::3], words[1::3], words[2::3])))
        self.ordinal, self.failing = next(
            ((row[0] - NO_SITE, row[1]) for row in self.rows if row[0] >= NO_SITE), (0, 0)
        )
        self.open = [Group()]
        self.open[0].bytes = 1  # Nothing votes for it, so the walk goes on until we close it.
        self.torch.deadline = self.start
        Turn.deadline = self.after(1)
        self.found: dict[int, Sighting] = {}
        self.bases = module_class(), optimizer_class()
        self.modules: list[Any] = []
        self.optimizers: list[Any] = []
        self.paths: dict[int, tuple[str, str]] = {}
        self.names: dict[int, str] = {}

    def tables(self) -> list[Any]:
        return [self.found, self.rows, *super().tables()]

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

    def name(self, tensor: Any, owner: Any, pieces: list[str], role: str) -> None:
        """A module's or an optimizer's own name for a tensor is better than any other."""
        for part in paced(self.torch.plain(tensor)):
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
        for path, module in paced(named_parts(model)):
            self.paths[id(module)] = class_name(type(module)), merged_path(shown_path(model, path))
            for kind in ("_parameters", "_buffers"):
                for name, tensor in named_members(module, kind):
                    if id(tensor) in self.names:
                        continue
                    text = self.names[id(tensor)] = f"{path}.{name}" if path else name
                    pieces = [f".{piece}" for piece in text.split(".")]
                    self.name(tensor, model, pieces, "weights")
                    if kind == "_parameters" and self.torch.get(tensor, "is_leaf"):
                        gradient = self.torch.gradient(tensor)
                        self.name(gradient, model, [*pieces, ".grad"], "gradients")

    def name_state(self, optimizer: Any) -> None:
        for parameter in optimized(optimizer):  # They need not be in any module.
            block = self.arrays.get(id(parameter), (-1,))[0]
            if block in self.found and not self.found[block].role:
                self.found[block].role = "weights"
        for parameter, name, part in optimizer_state(optimizer):
            known = self.names.get(id(parameter), "<Parameter>")
            self.name(part, optimizer, [".state", f"[{known}]", f"[{name!r}]"], "optimizer")

    def holder(self, blocks: list[int]) -> str:
        """What the paths from the variable that leads to most of these bytes have in common."""
        seen = paced([block for block in blocks if block in self.found])
        paths = {block: [step.text for step in self.found[block].step.path()] for block in seen}
        shares: Counter[tuple[str, ...]] = Counter()
        for block, path in paced(paths.items()):
            shares[tuple(path[:2])] += self.sizes[block]
        if 2 * sum(shares.values()) < sum([self.sizes[block] for block in blocks]):
            return printable_path(self.group_of[blocks[0]].garbage)
        root = list(shares.most_common(1)[0][0])
        common = []
        for texts in zip(*[path for path in paths.values() if path[:2] == root]):
            if len(set(texts)) > 1:
                break
            common.append(texts[0])
        return printable_path("".join(common))

    def site_lines(self, block_at: dict[int, int], is_whole: bool) -> Iterator[list[object]]:
        """A walk that ran out of time has not shown that a site has no holder."""
        sites: dict[int, list[int]] = {}
        for site, address, size in paced(self.rows):
            if size and address in block_at:
                sites.setdefault(site, []).append(block_at[address])
            elif not size and address in self.paths:
                yield ["module", site, *map(printable_path, self.paths[address])]
        for site, blocks in paced(sites.items()):
            seen = {block: self.found[block] for block in blocks if block in self.found}
            roles = [sum([self.sizes[b] for b in seen if seen[b].role == role]) for role in ROLES]
            shown = sum([one.shown for one in seen.values()])
            total = sum([self.sizes[block] for block in blocks])
            holder = self.holder(blocks)
            if holder or is_whole:
                yield ["site", site, holder, total, *roles, shown]

    def tensor_lines(self, block_at: dict[int, int]) -> Iterator[list[object]]:
        for index, (_, address, size) in paced(enumerate(self.rows[:LISTED_TENSORS])):
            seen = self.found.get(block_at.get(address, -1)) if size else None
            if seen:
                read = self.torch.form if is_a(seen.array, self.torch.base) else array_form
                dtype, shape = attempt(read, seen.array) or ("", ())
                name = printable_path(path_text(seen.step))
                yield ["tensor", index, seen.role, name, dtype, *shape]

    def run(self) -> str:
        frames = attempt(thread_variables, self.failing, self.locals) or []
        self.add_roots()
        self.walk(self.after(0.4), LIBRARY_COST)
        is_whole = not (self.open and self.queue) or self.queue[0][0] >= LIBRARY_COST
        models = outermost(self.modules)
        for model in models:
            attempt(self.name_model, model)
        for optimizer in self.optimizers:
            attempt(self.name_state, optimizer)

        if self.failing:
            self.claimed = set(self.found)
            self.open = list(self.groups.values())
            attempt(self.find_garbage, self.after(0.7), YOUNG_OBJECTS)

        block_at = {address: block for block, address in enumerate(self.addresses)}
        lines = [*self.site_lines(block_at, is_whole), *self.tensor_lines(block_at)]
        if self.failing:
            if self.ordinal != NO_SITE:
                lines += attempt(list, pool_limits(self.ordinal)) or ()
            step = attempt(describe_step, self.torch, frames, models, self.optimizers)
            lines += [["step", *step]] if step else ()
        return "".join(["\t".join(map(str, line)) + "\n" for line in paced(lines)])


def pool_limits(ordinal: int) -> Iterator[list[object]]:
    """Each pool's limit on a GPU that has a context already, in bytes or in billionths of it."""
    if loaded("torch.cuda", "_initialized") is True:
        share = attempt(loaded("torch._C", "_cuda_getMemoryFraction"), ordinal)
        if share and share < 1:
            yield ["limit", 0, round(share * 1e9), "torch"]
    pool = loaded("cupy", "_default_memory_pool")
    if pool and not ordinal:  # It answers for the current GPU, which on this thread is the first.
        yield ["limit", pool.get_limit(), 0, "cupy"]


def census(rows: bytes, seconds: float) -> str:
    """Returns the lines that tracer/dump/census.c reads, for the rows that it describes."""
    try:
        return search(Census, rows, seconds)
    except BaseException:
        return ""

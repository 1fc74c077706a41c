"""Names the largest live blocks, and says which are weights, gradients and optimizer state."""

from __future__ import annotations

from collections import Counter
from itertools import takewhile

from .arrays import array_form
from .models import outermost
from .objects import attempt, is_a, loaded
from .paths import LIBRARY_COST, printable_path
from .search import YOUNG_OBJECTS, search
from .sightings import OwnNames, path_text
from .step import describe_step, thread_variables
from .turns import Turn, paced

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

NO_SITE = 0xFFFFFFFF
LISTED_TENSORS = 1000
ROLES = ("weights", "gradients", "optimizer", "kv-cache")


class Census(OwnNames):
    def __init__(self, rows: bytes, seconds: float) -> None:
        super().__init__(rows, seconds)
        words = memoryview(rows).cast("Q")
        self.rows = list(paced(zip(words[::3], words[1::3], words[2::3])))
        self.ordinal, self.failing = next(
            ((row[0] - NO_SITE, row[1]) for row in paced(self.rows) if row[0] >= NO_SITE), (0, 0)
        )
        self.torch.deadline = self.start
        Turn.deadline = self.after(1)

    def tables(self) -> list[Any]:
        return [self.rows, *super().tables()]

    def holder(self, blocks: list[int]) -> str:
        """What the paths from the variable that leads to most of these bytes have in common."""
        shares: Counter[tuple[str, ...]] = Counter()
        common: dict[tuple[str, ...], list[str]] = {}
        total = 0
        for block in paced(blocks):
            total += self.sizes[block]
            if block in self.found:
                path = [step.text for step in self.found[block].step.path()]
                root = tuple(path[:2])
                shares[root] += self.sizes[block]
                common[root] = common_start(common.get(root, path), path)
        if 2 * sum(shares.values()) < total:
            return printable_path(self.group_of[blocks[0]].garbage)
        return printable_path("".join(common[shares.most_common(1)[0][0]]))

    def site_lines(self, block_at: dict[int, int], is_whole: bool) -> Iterator[list[object]]:
        """A walk that ran out of time has not shown that a site has no holder."""
        sites: dict[int, list[int]] = {}
        for site, address, size in paced(self.rows):
            if size and address in block_at:
                sites.setdefault(site, []).append(block_at[address])
            elif not size and address in self.paths:
                yield ["module", site, *map(printable_path, self.paths[address])]
        for site in paced(list(sites)):
            blocks = sites.pop(site)
            roles = dict.fromkeys(("", *ROLES), 0)
            shown = 0
            for block in paced(blocks):
                seen = self.found.get(block)
                roles[seen.role if seen else ""] += self.sizes[block]
                shown += seen.shown if seen else 0
            holder = self.holder(blocks)
            if holder or is_whole:
                yield ["site", site, holder, sum(roles.values()), *map(roles.get, ROLES), shown]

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

        block_at = {address: block for block, address in paced(enumerate(self.addresses))}
        lines = [*self.site_lines(block_at, is_whole), *self.tensor_lines(block_at)]
        self.long_tables += [block_at, lines]
        if self.failing:
            if self.ordinal != NO_SITE:
                lines += attempt(list, pool_limits(self.ordinal)) or ()
            step = attempt(describe_step, self.torch, frames, models, self.optimizers)
            lines += [["step", *step]] if step else ()
        return "".join(["\t".join(map(str, line)) + "\n" for line in paced(lines)])


def common_start(one: list[str], other: list[str]) -> list[str]:
    return [pair[0] for pair in takewhile(lambda pair: pair[0] == pair[1], zip(one, other))]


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

"""Which blocks some given objects hold."""

from __future__ import annotations

import sys
from array import array
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from ._holders.objects import class_vars, is_a, module_vars
from ._holders.paths import LIBRARY_COST
from ._holders.search import Search
from ._library import Block


class OwnerSearch(Search):
    """The search for holders from given roots. It skips objects that lead everywhere."""

    def expand(self, obj: Any, cost: float, parent: int) -> bool:
        module = class_vars(type(obj)).get("__module__")
        if type(module) is str and module.startswith(("_pytest.", "pluggy.", "IPython.")):
            return True
        return super().expand(obj, cost, parent)

    def vote(self, obj: Any, parent: int, cost: float) -> None:
        self.claimed.add(self.arrays[id(obj)][0])
        if len(self.claimed) == len(self.addresses):
            self.open = []


def held_by(owners: list[Any], blocks: Sequence[Block], seconds: float) -> set[Block]:
    owners = [owner for owner in owners if owner is not None]
    if not owners:
        return set()
    words = array("Q", [word for block in blocks for word in (0, block.address, block.bytes)])
    search = OwnerSearch(words.tobytes(), seconds)
    for module in list(sys.modules.values()):
        if is_a(module, ModuleType):
            search.seen[id(module)] = search.seen[id(module_vars(module))] = None
    for owner in owners:
        if id(owner) in search.seen:
            del search.seen[id(owner)]
    search.push(0, 0, owners)
    search.walk(search.after(1), LIBRARY_COST)
    addresses = {search.addresses[index] for index in search.claimed}
    return {block for block in blocks if block.address in addresses}

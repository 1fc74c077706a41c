"""Finds unreachable cycles without collecting them."""

from __future__ import annotations

import gc
import sys
import types
from collections import Counter
from itertools import chain, compress, repeat, starmap
from operator import is_not, not_
from time import monotonic

from .objects import ATOMS, SUSPENDED, class_name
from .table import PARTS
from .turns import dismantle, give_way

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any, TypeVar

    from .table import Table

    Item = TypeVar("Item")

SECONDS_PER_OBJECT = 5e-6  # Of the whole look.
BATCH_OBJECTS = 256


class Pacer:
    """Lets the program run between batches, until that could cost the answer."""

    def __init__(self, deadline: float) -> None:
        self.deadline = deadline
        self.end = (monotonic() + deadline) / 2

    def paced(self, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            if monotonic() < self.end:
                give_way()
            yield item

    def batches(self, items: list[Any], size: int = BATCH_OBJECTS) -> Iterator[list[Any]]:
        """Uses up the list from its end, which may be added to meanwhile."""
        for _ in self.paced(iter(items.__len__, 0)):
            batch = items[: -size - 1 : -1]
            del items[-len(batch) :]
            yield batch
            batch.clear()  # Or it would count as a reference from outside.


def unreachable(seen: Table, ours: set[int], pacer: Pacer, limit: int) -> dict[int, Any]:
    """The objects that only each other refer to, found as the collector would.

    Leaving objects out is sound: whatever they refer to then counts as held from outside.
    `seen` is known to be alive, and `ours` is the ids of the search's own containers.
    """
    deadline = pacer.deadline
    suspects = gather(youngest_unseen(seen, limit, pacer), seen, ours, pacer)
    # Other threads move references while the living are weeded out. That cannot wrong garbage,
    # whose counts do not change, but only a count in one go that finds no outside reference at
    # all is proof. It is quick once most of the living have gone.
    keys = held_from_outside(suspects, BATCH_OBJECTS, pacer)
    while monotonic() < deadline:
        for batch in pacer.batches(keys):
            living = map(suspects.pop, suspects.keys() & batch)
            for targets in pacer.batches(gc.get_referents(*living)):
                keys += filter(suspects.__contains__, map(id, targets))
            if monotonic() > deadline:
                break
        if monotonic() + SECONDS_PER_OBJECT / 4 * len(suspects) > deadline:
            break
        keys = held_from_outside(suspects, len(suspects), pacer)
        if not keys:
            return suspects
    dismantle([suspects])
    return {}


def tracked_objects(generation: int) -> list[Any]:
    """All that the collector tracks there but tuples, oldest first.

    A tuple that another thread is still filling must not gain a reference, or resizing it fails.
    No other thread may run meanwhile, so the library replaces this with a quicker one in C.
    """
    everything: list[Any] = []
    wanted = compress(everything, map(is_not, map(type, everything), repeat(tuple)))
    fill = map(everything.extend, map(gc.get_objects, [generation]))
    results: list[Any] = list(chain(fill, map(list, [wanted]), map(list.clear, [everything])))
    objects: list[Any] = results.pop(1)  # `results` may be among them.
    return objects


def youngest_unseen(seen: Table, limit: int, pacer: Pacer) -> list[Any]:
    """The youngest comes last."""
    # All are listed first, or what is made here might be among them.
    generations = [tracked_objects(generation) for generation in pacer.paced(range(3))]
    parts = seen.parts
    unseen: list[Any] = []
    for batch in chain.from_iterable(map(pacer.batches, generations)):
        if len(unseen) < limit:
            unseen += [obj for obj in batch if id(obj) not in parts[id(obj) % PARTS]]
    del unseen[limit:]
    unseen.reverse()
    return unseen


def gather(level: list[Any], seen: Table, ours: set[int], pacer: Pacer) -> dict[int, Any]:
    """These objects, with their tuples and untracked parts that have not been seen."""
    suspects: dict[int, Any] = {}
    parts = seen.parts
    for batch in pacer.batches(level):
        fresh = {id(obj): obj for obj in batch if id(obj) not in ours and id(obj) not in suspects}
        suspects.update(fresh)
        for targets in pacer.batches(gc.get_referents(*fresh.values())):
            level += [
                obj
                for obj in without_atoms(targets)
                if (type(obj) is tuple or not gc.is_tracked(obj))
                and id(obj) not in suspects
                and id(obj) not in parts[id(obj) % PARTS]
            ]
        if monotonic() + SECONDS_PER_OBJECT / 4 * (len(suspects) + len(level)) > pacer.deadline:
            dismantle([suspects, level])
    return suspects


def without_atoms(objects: list[Any]) -> Iterable[Any]:
    return compress(objects, map(not_, map(ATOMS.__contains__, map(id, map(type, objects)))))


def held_from_outside(suspects: dict[int, Any], at_once: int, pacer: Pacer) -> list[int]:
    """Those with references that the suspects do not account for, counted `at_once` at a time."""
    ours = next(map(sys.getrefcount, map({0: object()}.get, [0])))
    totals: list[int] = []
    inside: Counter[int] = Counter()
    for keys in pacer.batches(list(suspects), at_once):
        counts, targets = count_references(suspects, keys, pacer)
        totals += counts
        for batch in pacer.batches(targets):
            inside.update(filter(suspects.__contains__, batch))
    totals.reverse()  # Into the order of the suspects.
    held = []
    for keys, counts in zip(pacer.batches(list(suspects)), pacer.batches(totals)):
        held += [key for key, total in zip(keys, counts) if total - ours != inside.get(key, 0)]
    return held


def count_references(
    suspects: dict[int, Any], keys: list[int], pacer: Pacer
) -> tuple[list[int], list[int]]:
    """The reference count of each, and the ids of all that they refer to, at one moment."""
    frames: list[int] = []
    others = keys
    if sys.version_info >= (3, 14):
        # Frames show references that they have only borrowed, each of which repeats a real one.
        others = []
        for key in chain.from_iterable(pacer.batches(keys.copy())):
            cls = type(suspects[key])
            (frames if id(cls) in SUSPENDED or cls is types.FrameType else others).append(key)
    singles = map(set, map(map, repeat(id), map(gc.get_referents, map(suspects.get, frames))))
    plain = map(id, chain.from_iterable(starmap(gc.get_referents, [map(suspects.get, others)])))
    both = map(sys.getrefcount, map(suspects.get, keys)), chain(plain, chain.from_iterable(singles))
    counts, targets = list(map(list, both))
    return counts, targets


def cycle_above(dead: dict[int, Any], key: int, pacer: Pacer) -> list[str]:
    """The types in a cycle that holds a dead object, all of which have a dead referrer."""
    referrer = {
        id(child): parent
        for parent, obj in pacer.paced(dead.items())
        for child in gc.get_referents(obj)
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

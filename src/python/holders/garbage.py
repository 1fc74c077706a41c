"""Finds unreachable cycles without collecting them."""

from __future__ import annotations

import gc
import sys
import types
from collections import Counter
from itertools import chain, compress, islice, repeat
from operator import is_not, not_
from time import monotonic

from .objects import ATOMS, SUSPENDED, class_name
from .turns import give_way

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

    from .table import Table

SECONDS_PER_OBJECT = 5e-6  # Of the whole look.
BATCH_OBJECTS = 256


class Pacer:
    """Lets the program run between batches, until that could cost the answer."""

    def __init__(self, deadline: float) -> None:
        self.deadline = deadline
        self.end = (monotonic() + deadline) / 2

    def give_way(self) -> None:
        if monotonic() < self.end:
            give_way()

    def batches(self, items: list[Any]) -> Iterator[list[Any]]:
        """Uses up the list from its end, which may be added to meanwhile."""
        while items:
            self.give_way()
            batch = items[: -BATCH_OBJECTS - 1 : -1]
            del items[-len(batch) :]
            yield batch
            batch.clear()  # Or it would count as a reference from outside.


def unreachable(seen: Table, ours: set[int], deadline: float, limit: int) -> dict[int, Any]:
    """The objects that only each other refer to, found as the collector would.

    Leaving objects out is sound: whatever they refer to then counts as held from outside.
    `seen` is known to be alive, and `ours` is the ids of the search's own containers.
    """
    objects = tracked_objects()  # First, or what is made below would be among them.
    pacer = Pacer(deadline)
    suspects = gather(objects, seen, ours, limit, pacer)
    # Other threads move references while the living are weeded out, so only a count that
    # finds no outside reference at all is proof. It is quick once most of them have gone.
    keys = seemingly_held(suspects, pacer)
    while monotonic() < deadline:
        for batch in pacer.batches(keys):
            living = map(suspects.pop, suspects.keys() & batch)
            keys += filter(suspects.__contains__, map(id, gc.get_referents(*living)))
            if monotonic() > deadline:
                return {}
        if monotonic() + SECONDS_PER_OBJECT / 4 * len(suspects) > deadline:
            break
        keys = list(held_from_outside(suspects))
        if not keys:
            return suspects
    return {}


def gather(
    objects: list[Any], seen: Table, ours: set[int], limit: int, pacer: Pacer
) -> dict[int, Any]:
    """The youngest objects that have not been seen, with their tuples and untracked parts."""
    alive: set[int] = set()
    for part in seen.parts:
        pacer.give_way()
        alive.update(part)
    level: list[Any] = []
    for batch in pacer.batches(objects):
        unseen = compress(batch, map(not_, map(alive.__contains__, map(id, batch))))
        level += islice(unseen, limit - len(level))
    suspects: dict[int, Any] = {}
    level.reverse()
    for batch in pacer.batches(level):
        fresh = {id(obj): obj for obj in batch if id(obj) not in ours and id(obj) not in suspects}
        suspects.update(fresh)
        level += [
            obj
            for obj in without_atoms(gc.get_referents(*fresh.values()))
            if (type(obj) is tuple or not gc.is_tracked(obj))
            and id(obj) not in suspects
            and id(obj) not in alive
        ]
        if monotonic() + SECONDS_PER_OBJECT / 4 * (len(suspects) + len(level)) > pacer.deadline:
            return {}
    return suspects


def seemingly_held(suspects: dict[int, Any], pacer: Pacer) -> list[int]:
    """Counts while the program runs. That cannot wrong garbage, whose counts do not change."""
    inside: Counter[int] = Counter()
    for keys in pacer.batches(list(suspects)):
        targets = map(id, gc.get_referents(*map(suspects.get, keys)))
        inside.update(filter(suspects.__contains__, targets))
    ours = next(map(sys.getrefcount, map({0: object()}.get, [0])))
    held = []
    for keys in pacer.batches(list(suspects)):
        counts = zip(keys, map(sys.getrefcount, map(suspects.get, keys)))
        held += [key for key, total in counts if total - ours > inside.get(key, 0)]
    return held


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


def held_from_outside(suspects: dict[int, Any]) -> set[int]:
    keys = list(suspects)
    suspects[0] = object()  # Its count is that of an object with no references but ours.
    frames: list[int] = []
    if sys.version_info >= (3, 14):
        # Frames show references that they have only borrowed, each of which repeats a real one.
        frames = [
            k
            for k in keys
            if id(type(suspects[k])) in SUSPENDED or type(suspects[k]) is types.FrameType
        ]
    others = suspects.keys() - frames
    singles = map(set, map(map, repeat(id), map(gc.get_referents, map(suspects.get, frames))))
    targets = map(id, chain.from_iterable(map(gc.get_referents, map(suspects.get, others))))
    counts = map(sys.getrefcount, suspects.values())
    numbers = list(chain(counts, targets, chain.from_iterable(singles)))
    del suspects[0]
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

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

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

SECONDS_PER_OBJECT = 5e-6  # Of a pass, which cannot be interrupted.


def unreachable(
    seen: dict[int, Any], ours: set[int], deadline: float, limit: int
) -> dict[int, Any]:
    """The objects that only each other refer to, found as the collector would.

    Leaving objects out is sound: whatever they refer to then counts as held from outside.
    `seen` is known to be alive, and `ours` is the ids of the search's own containers.
    """
    level = tracked_objects()[::-1]
    level = list(islice(compress(level, map(not_, map(seen.__contains__, map(id, level)))), limit))
    suspects: dict[int, Any] = {}
    ours = {*ours, id(suspects)}
    while level:
        fresh = {id(obj): obj for obj in level if id(obj) not in ours}
        suspects.update(fresh)
        level = [
            obj
            for obj in without_atoms(gc.get_referents(*fresh.values()))
            if (type(obj) is tuple or not gc.is_tracked(obj))
            and id(obj) not in suspects
            and id(obj) not in seen
        ]
        fresh.clear()
        if monotonic() + SECONDS_PER_OBJECT / 4 * (len(suspects) + len(level)) > deadline:
            return {}
    # Other threads move references while the living are weeded out, so only a count that
    # finds no outside reference at all is proof.
    while monotonic() + SECONDS_PER_OBJECT / 4 * len(suspects) < deadline:
        keys = held_from_outside(suspects)
        if not keys:
            return suspects
        while keys and monotonic() < deadline:
            keys = suspects.keys() & map(id, gc.get_referents(*map(suspects.pop, keys)))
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

"""Reads how many entries a container may hold."""

from __future__ import annotations

import sys
from collections import deque

from .objects import attempt, c_field, class_name, class_vars, is_a, loaded, pairs
from .turns import paced

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Limit = tuple[str, int, int]  # The setting as its user wrote it, the capacity, the length.

# How the name of an attribute ends, without underscores, if it limits a container beside it.
CAPACITY_NAMES = ("capacity", "maxsize", "maxlen", "maxentries", "maxitems")
DEFAULT_PLANS = 4096
FEWEST_FREE_SLOTS = 8


def free_slots(items: list[Any]) -> Limit | None:
    """A list that was made at its full length, and is being filled from the front."""
    free = slots = 0
    # From the end, so that the filling of slots meanwhile cannot look like a gap.
    for item in paced(reversed(items)):
        if item is None:
            if free < slots:
                return None
            free += 1
        elif free < FEWEST_FREE_SLOTS:
            return None
        slots += 1
    if free < FEWEST_FREE_SLOTS or slots != len(items):
        return None
    return f"[None] * {slots}", slots, slots - free


def own_limit(container: Any) -> Limit | None:
    wrapper = loaded("_functools", "_lru_cache_wrapper")
    if type(container) is wrapper:
        _, _, most, length = class_vars(wrapper)["cache_info"](container)
        return (f"lru_cache(maxsize={most})", most, length) if type(most) is int else None
    if type(container) is list:
        return free_slots(container)
    most = c_field(deque, "maxlen")(container) if is_a(container, deque) else None
    return None if most is None else (f"deque(maxlen={most})", most, deque.__len__(container))


def plan_cache(ordinal: bytes, _seconds: float) -> str:
    """PATTERN, an empty PATH, SETTING, CAPACITY and LENGTH of PyTorch's cache of cuFFT plans.

    `ordinal` is the GPU's, as a native uint32. Both functions only read a number.
    """
    index = int.from_bytes(ordinal, sys.byteorder)
    most = attempt(loaded("torch", "_cufft_get_plan_cache_max_size"), index)
    length = attempt(loaded("torch", "_cufft_get_plan_cache_size"), index)
    if type(most) is not int or type(length) is not int or length >= most:
        return ""
    pattern = "default" if most == DEFAULT_PLANS else "plans"
    return f"{pattern}\t\tcufft_plan_cache.max_size = {most}\t{most}\t{length}"


def owners_limit(container: Any, owner: Any) -> Limit | None:
    """As in queue.Queue, cachetools and most replay buffers."""
    length = next((t.__len__(container) for t in (list, dict, deque) if is_a(container, t)), None)
    namespace = attempt(c_field(type(owner), "__dict__"), owner)
    if length is None or type(namespace) is not dict:
        return None
    for name, most in pairs(namespace):
        if type(name) is not str or type(most) is not int or most < length:
            continue
        if name.replace("_", "").lower().endswith(CAPACITY_NAMES):
            return f"{class_name(type(owner))}.{name.rpartition('__')[2]} = {most}", most, length
    return None

"""Looks at the program's objects without running any of its code."""

from __future__ import annotations

import sys
import types

TYPE_CHECKING = False  # Importing typing costs more than most searches.
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    Span = tuple[int, int]  # An address, and how many bytes the object shows of what is there.
    Edge = tuple[str, str, Any]  # The text in a path, the pattern it suggests, the target.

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
    # Whatever an odd object raises, the search goes on and the program never hears of it.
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
    views: Any = dict.keys(mapping), dict.values(mapping)
    keys, values = map(list, views)
    return zip(keys, values)

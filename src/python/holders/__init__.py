"""Finds the Python objects that keep leaked device memory alive.

The library runs this inside the traced program, on a thread of its own, and calls find().
Everything it meets is the program's, so it never applies an operator, getattr() or isinstance()
to such an object, or to its class: each may run the program's code. It goes by id(), by
gc.get_referents() and by descriptors that are written in C.

Where another thread must not run between two operations, they are chained as iterators over C
functions and drained by a single call, since the GIL changes hands only between bytecodes.

The library carries these modules as one text, which scripts/join-modules makes, so that the
program's import system never sees them. They therefore share one namespace: no two may define the
same name, and each takes from another only by `from .module import name`.
"""

from .census import census
from .limits import plan_cache
from .search import find

__all__ = ["census", "find", "plan_cache"]

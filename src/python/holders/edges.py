"""Names the references from one object to another, as a path shows them."""

from __future__ import annotations

import gc
import types
from _thread import _local
from collections import deque
from itertools import chain

from .objects import (
    ATOMS,
    SUSPENDED,
    attempt,
    c_field,
    class_name,
    class_vars,
    is_a,
    loaded,
    mro,
    pairs,
)
from .turns import backwards, paced

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from .frames import Locals
    from .objects import Edge
    from .paths import Step


def key_text(key: Any, nested: bool = False) -> str:
    if type(key) is str or type(key) is bytes:
        return repr(key[:40])
    if type(key) is tuple and not nested:
        return ", ".join([key_text(part, True) for part in key[:4]]) or "()"
    text = attempt(repr, key) if id(type(key)) in ATOMS else None
    return text or f"<{class_name(type(key))}>"


def named_edges(obj: Any, step: Step, variables: Locals) -> Iterator[Edge]:
    cls = type(obj)
    if is_a(obj, dict):
        yield from dict_edges(obj, step)
    for base in (list, tuple, deque):
        if is_a(obj, base):
            yield from item_edges(obj, base)
    if cls is types.FunctionType:
        yield from function_edges(obj)
    elif cls is types.FrameType or id(cls) in SUSPENDED:
        frame = obj if cls is types.FrameType else getattr(obj, SUSPENDED[id(cls)])
        for name, value in variables.of(frame).items() if frame else ():
            yield f" -> {frame.f_code.co_name}() local {name}", "frame", value
    elif not (cls is types.TracebackType or is_a(obj, type) or is_a(obj, _local)):
        yield from attribute_edges(obj)


def item_edges(sequence: Any, base: Any) -> Iterator[Edge]:
    if type(sequence) is list:
        items = backwards(sequence)
    else:
        items = list(chain.from_iterable(map(base.__iter__, [sequence])))
        items.reverse()
    for index in range(len(items)):
        yield f"[{index}]", "list", items.pop()


def function_edges(function: types.FunctionType) -> Iterator[Edge]:
    code = function.__code__
    for name, cell in zip(code.co_freevars, function.__closure__ or ()):
        yield f" -> closure {name}", "closure", attempt(getattr, cell, "cell_contents")
    if type(function.__defaults__) is tuple:
        names = code.co_varnames[: code.co_argcount]
        for name, value in zip(reversed(names), reversed(function.__defaults__)):
            yield f" -> default {name}", "closure", value
    if function.__kwdefaults__ is not None:
        for name, value in pairs(function.__kwdefaults__):
            yield f" -> default {name if type(name) is str else '?'}", "closure", value
    # Reading __dict__ would give every function one.
    for child in gc.get_referents(function):
        if type(child) is dict and child is not function.__kwdefaults__:
            yield ".__globals__" if child is function.__globals__ else "", "vars", child


def variable_edge(name: str, value: Any) -> Edge:
    if name in ("_modules", "_parameters", "_buffers") and is_a(value, dict):
        return "", "children", value  # Where a torch module keeps what reads as its attributes.
    return f".{name}", "attribute", value


def dict_edges(mapping: Any, step: Step) -> Iterator[Edge]:
    for key, value in paced(pairs(mapping)):
        if step.kind == "threads":
            yield " (thread-local)", "vars", value
        elif type(key) is str and step.kind == "locals":
            yield key, "frame", value
        elif type(key) is str and step.kind == "vars":
            yield variable_edge(key, value)
        elif type(key) is str and step.kind == "children":
            yield f"[{key}]" if key.isdecimal() else f".{key}", "child", value
        elif id(type(value)) not in ATOMS:
            yield f"[{key_text(key)}]", "dict", value
        if id(type(key)) not in ATOMS:
            yield ".keys()", "dict", key


def attribute_edges(obj: Any) -> Iterator[Edge]:
    cls = type(obj)
    namespace = attempt(c_field(cls, "__dict__"), obj)
    if type(namespace) is dict:
        yield "", "vars", namespace
        # From 3.11 the collector is shown the values with no dict in between.
        yield from (variable_edge(k, v) for k, v in pairs(namespace) if type(k) is str)
    if is_a(obj, BaseException):
        for name in ("__traceback__", "__cause__", "__context__", "args"):
            yield f".{name}", "traceback", c_field(BaseException, name)(obj)
    bound = cls is types.MethodType or is_a(obj, loaded("_functools", "partial"))
    for base in mro(cls):
        for name, field in list(class_vars(base).items()):
            if type(field) is types.MemberDescriptorType and type(name) is str:
                yield f".{name}", "closure" if bound else "attribute", attempt(field.__get__, obj)


def unnamed_edge(owner: Any, child: Any) -> tuple[str, str]:
    cls = type(owner)
    if child is cls:
        return ".__class__", "attribute"
    if cls is loaded("_functools", "_lru_cache_wrapper"):
        return " (lru_cache)", "cache"
    if cls is types.TracebackType:
        return "", "traceback"
    if cls is types.CellType or type(child) is types.FrameType:
        return "", ""
    if type(child) is dict and is_a(owner, type):
        return "", "vars"
    if type(child) is dict and is_a(owner, _local):
        return "", "threads"
    if is_a(owner, set) or is_a(owner, frozenset):
        return "{...}", "list"
    kind = "frame" if cls is types.FrameType or id(cls) in SUSPENDED else "list"
    return f" -> {class_name(type(child))}", "dict" if is_a(owner, dict) else kind

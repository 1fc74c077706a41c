"""Bindings for the library's gpumemtrace_*_v1 functions, which tracer/api/python.h describes."""

from __future__ import annotations

import ctypes
import os
import warnings
from ctypes import POINTER, c_bool, c_char_p, c_size_t, c_uint32, c_uint64
from functools import cache
from typing import Any, NamedTuple

from ._errors import HOW_TO_TRACE, Error, NotTracedError


class Block(NamedTuple):
    address: int
    bytes: int
    period: int


class Row(ctypes.Structure):
    _fields_ = (
        ("bytes", c_uint64),
        ("count", c_uint64),
        ("what", c_char_p),
        ("place", c_char_p),
        ("file", c_char_p),
        ("line", c_uint64),
        ("held_by", c_char_p),
        ("fix", c_char_p),
    )


Visitor = ctypes.CFUNCTYPE(None, POINTER(Row))

# The result's type, then the parameters'.
SIGNATURES: dict[str, tuple[Any, ...]] = {
    "mark": (None, c_char_p),
    "period": (c_uint32,),
    "events": (c_uint64,),
    "blocks": (c_size_t, c_uint32, POINTER(c_uint64), c_size_t),
    "explain": (c_char_p, POINTER(c_uint64), c_size_t, Visitor),
    "peak_follow": (None, c_bool),
    "peak_take": (c_uint64, c_uint64, Visitor),
    "size": (c_char_p, c_char_p, POINTER(c_uint64)),
    "size_text": (None, c_uint64, c_char_p, c_size_t),
    "command": (c_char_p,),
}


@cache
def _functions() -> dict[str, Any]:
    process = ctypes.CDLL(None)
    found = {}
    for name, (result, *parameters) in SIGNATURES.items():
        function = getattr(process, f"gpumemtrace_{name}_v1", None)
        if function:
            function.restype, function.argtypes = result, parameters
            found[name] = function
    return found


def is_loaded() -> bool:
    """Whether this process is traced."""
    return bool(_functions())


def call(name: str, *arguments: Any) -> Any:
    if not is_loaded():
        raise NotTracedError
    if name not in _functions():
        raise Error("the preloaded libgpumemtrace.so is older than the gpumemtrace package")
    return _functions()[name](*arguments)


@cache
def _warn_once() -> None:
    warnings.warn(f"gpumemtrace.mark() does nothing: {HOW_TO_TRACE}", stacklevel=3)


def mark(name: str) -> None:
    """Marks one iteration of the loop called `name`.

    Without the library it warns once and does nothing, so it can stay in a program.
    """
    if not isinstance(name, str):
        raise TypeError(f"a mark's name must be a str, not {type(name).__name__}")
    if is_loaded():
        call("mark", _encode(name))
    else:
        _warn_once()


def _encode(text: str) -> bytes:
    return text.replace("\0", "\\0").encode(errors="backslashreplace")


def live_blocks(since: int) -> list[Block]:
    capacity = 64
    while True:
        words = (c_uint64 * (3 * capacity))()
        count = call("blocks", since, words, capacity)
        if count <= capacity:
            flat = words[: 3 * count]
            return list(map(Block, flat[::3], flat[1::3], flat[2::3]))
        capacity = 2 * count


def parse_size(size: object) -> int:
    """A count of bytes, or text such as "512M"."""
    if isinstance(size, bool) or not isinstance(size, (int, str)):
        raise TypeError(f'a size must be a number of bytes or a str such as "512M", not {size!r}')
    result = c_uint64()
    problem = call("size", _encode(str(size)), ctypes.byref(result))
    if problem:
        raise ValueError(os.fsdecode(problem))
    return result.value


def format_size(size: int) -> str:
    text = ctypes.create_string_buffer(32)
    call("size_text", size, text, len(text))
    return text.value.decode()

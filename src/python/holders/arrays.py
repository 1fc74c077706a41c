"""Reads which device memory an array shows."""

from __future__ import annotations

import gc

from .objects import c_field, class_vars, is_a, loaded

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .objects import Span

UNKNOWN_SIZE = 1 << 62
BY_HANDLE = -1  # In place of a size: the number is a name for one whole block, not an address.
INTERFACE = "__cuda_array_interface__"


def instance_vars(obj: Any) -> Any:
    return c_field(type(obj), "__dict__")(obj)


def storage_span(storage: Any) -> Span:
    base = loaded("torch._C", "StorageBase")
    if base.device.__get__(storage).type == "meta":  # The pointer of a fake one warns.
        return 0, 0
    return base.data_ptr(storage), UNKNOWN_SIZE


def cupy_span(array: Any) -> Span:
    return c_field(type(array), "data")(array).ptr, c_field(type(array), "nbytes")(array)


def pointer_span(pointer: Any) -> Span:
    return c_field(type(pointer), "ptr")(pointer), UNKNOWN_SIZE


def jax_class() -> Any:
    return loaded("jaxlib._jax", "ArrayImpl") or loaded("jaxlib.xla_extension", "ArrayImpl")


def jax_span(array: Any) -> Span:
    # Asked from the library's thread, the plugin gives the handle and does not wait for the GPU.
    return jax_class().unsafe_buffer_pointer(array), BY_HANDLE


def array_form(array: Any) -> tuple[str, tuple[int, ...]]:
    """The type and shape of an array that is not PyTorch's."""
    if is_a(array, jax_class()):
        array = class_vars(jax_class())["aval"].__get__(array)
    fields = {name: c_field(type(array), name) for name in ("dtype", "shape")}
    dtype, shape = [get(array) if get else instance_vars(array)[key] for key, get in fields.items()]
    if not is_a(dtype, loaded("numpy", "dtype")) or any(type(size) is not int for size in shape):
        raise TypeError
    return dtype.name, shape


def numba_span(array: Any) -> Span:
    fields = instance_vars(array)
    # These are Numba's own objects, or weak proxies for them.
    pointer = fields["gpu_data"].device_pointer
    return int(getattr(pointer, "value", pointer)), fields["alloc_size"]


def interface_span(interface: Any) -> Span:
    if type(interface) is not dict:
        return 0, 0
    data, shape, typestr = map(interface.get, ("data", "shape", "typestr"))
    if type(data) is not tuple or type(shape) is not tuple or type(typestr) is not str:
        return 0, 0
    if any(type(number) is not int for number in (data[0], *shape)):
        return 0, 0
    size = int(typestr[2:]) if typestr[2:].isdecimal() else UNKNOWN_SIZE
    for extent in shape:
        size *= extent
    return data[0], size


def c_interface_span(array: Any) -> Span:
    return interface_span(c_field(type(array), INTERFACE)(array))


def instance_span(obj: Any) -> Span:
    # Asking for __dict__ would build one, so that waits for a value that looks the part.
    for child in gc.get_referents(obj):
        if type(child) is dict and INTERFACE in child:
            return interface_span(child[INTERFACE])
        if type(child) is dict and "typestr" in child:
            return interface_span(dict.get(instance_vars(obj), INTERFACE))
    return 0, 0


# Module, class, and a reader that makes no CUDA call. Tensors need more, and have a module.
ARRAYS: list[tuple[str, str, Callable[[Any], Span]]] = [
    ("torch._C", "StorageBase", storage_span),
    ("cupy._core.core", "_ndarray_base", cupy_span),
    ("cupy._core.core", "ndarray", cupy_span),
    ("cupy.cuda.memory", "MemoryPointer", pointer_span),
    ("jaxlib._jax", "ArrayImpl", jax_span),
    ("jaxlib.xla_extension", "ArrayImpl", jax_span),
    ("numba.cuda.cudadrv.devicearray", "DeviceNDArrayBase", numba_span),
]

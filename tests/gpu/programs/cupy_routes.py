"""Each way into and out of CuPy's pool. With the argument "hooked", under a hook of its own."""

import ctypes
import json
import sys
import threading

import cupy
import numpy
from cupy.cuda import MemoryHook, MemoryPool, PythonFunctionAllocator

MIB = 1 << 20


def fact(name, value):
    print("fact", name, json.dumps(value))


class Counter(MemoryHook):
    name, blocks = "counter", 0

    def malloc_postprocess(self, **_):
        self.blocks += 1

    def free_postprocess(self, **_):
        self.blocks -= 1


class Forbidding(MemoryHook):
    def malloc_preprocess(self, **_):
        raise PermissionError


class Derived(MemoryPool):
    def malloc(self, size):
        return super().malloc(2 * size)


def refusal(allocate, size):
    try:
        allocate(size)
    except Exception as error:
        return type(error).__name__


def forbid():
    with Forbidding():
        fact("forbidden", refusal(pool.malloc, MIB))


def in_thread(function):
    thread = threading.Thread(target=function)
    thread.start()
    thread.join()


counter = Counter()
if sys.argv[1] == "hooked":
    counter.__enter__()
pool, derived, limited = cupy.get_default_memory_pool(), Derived(), MemoryPool()
kept = [cupy.empty(MIB + 1, "u1") for _ in range(5)]  # @rounded
del kept[:2]
kept.append(pool.malloc(size=2 * MIB))  # @keyword
kept.append(pool.malloc(numpy.int64(3 * MIB)))  # @numpy
kept.append(derived.malloc(2 * MIB))  # @derived
kept.append(pool.malloc(0))  # @empty
kept.append(pool.malloc(5 * MIB))  # @freed
kept[-1].mem.free()
passed = [pool.malloc(6 * MIB)]  # @passed
in_thread(passed.clear)

# A block that outlives its pool, and then frees another pool's.
inner = pool.malloc(7 * MIB)  # @inner
lender = PythonFunctionAllocator(lambda *_: 1 << 12, lambda *_: inner.mem.free())
orphan = MemoryPool(lender.malloc).malloc(MIB)
del orphan

limited.set_limit(MIB)
fact("limited", refusal(limited.malloc, 8 * MIB + 1))
fact("too_large", refusal(pool.malloc, 1 << 42))
fact("negative", refusal(pool.malloc, -1))
in_thread(forbid)

fact("used", pool.used_bytes() + derived.used_bytes())
fact("counted", counter.blocks)
dealloc = ctypes.pythonapi.PyType_GetSlot
dealloc.argtypes, dealloc.restype = [ctypes.py_object, ctypes.c_int], ctypes.c_void_p
place = (ctypes.c_char_p * 4)()
ctypes.CDLL(None).dladdr(ctypes.c_void_p(dealloc(cupy.cuda.memory.PooledMemory, 52)), place)
fact("dealloc_in", place[0].decode())

import threading

import cupy
from figures import compare, of_cupy

default, own = cupy.get_default_memory_pool(), cupy.cuda.MemoryPool()
arrays = [cupy.ones(size, dtype=cupy.uint8) for size in (1, 1000, 77777, 30 << 20)]
compare("filled", cupy=of_cupy(default))


def work():
    arrays.append(cupy.zeros(5 << 20, dtype=cupy.uint8))  # @thread
    del arrays[1]


thread = threading.Thread(target=work)
thread.start()
thread.join()
with cupy.cuda.using_allocator(own.malloc):
    other = cupy.zeros(3 << 20, dtype=cupy.uint8)  # @own
compare("threaded", cupy=of_cupy(default, own))

square = cupy.random.rand(512, 512)
with cupy.cuda.memory_hooks.LineProfileHook():
    spectrum = cupy.fft.fft2(square @ square)
compare("computed", cupy=of_cupy(default, own))
del arrays[2]
default.free_all_blocks()
compare("emptied", cupy=of_cupy(default, own))

with cupy.cuda.using_allocator(cupy.cuda.MemoryAsyncPool().malloc):
    arrays.append(cupy.empty(6 << 20, dtype=cupy.uint8))  # @async
with cupy.cuda.using_allocator(cupy.cuda.memory._malloc):
    arrays.append(cupy.empty(7 << 20, dtype=cupy.uint8))  # @plain
with cupy.cuda.using_allocator(cupy.cuda.MemoryPool(cupy.cuda.malloc_managed).malloc):
    arrays.append(cupy.empty(8 << 20, dtype=cupy.uint8))  # @managed
compare("unpooled")

"""Every array is dropped, though its free waits in Numba's queue."""

# expect: passes
import numpy
from numba import cuda

for _ in range(80):
    source = cuda.to_device(numpy.ones(1 << 18, dtype=numpy.float32))
    result = cuda.device_array_like(source)
    result.copy_to_device(source)

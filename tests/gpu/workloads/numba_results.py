"""Each pass keeps its result on the GPU, and drops an input whose free waits in Numba's queue."""

# expect: fails
# expect: held-by results
import numpy
from numba import cuda


@cuda.jit
def double(source, target):
    index = cuda.grid(1)
    target[index] = 2 * source[index]


results = []
for _ in range(80):
    source = cuda.to_device(numpy.ones(1 << 18, dtype=numpy.float32))
    results.append(cuda.device_array_like(source))  # expect: finding growing
    double[1024, 256](source, results[-1])

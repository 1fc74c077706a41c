"""Each pass keeps its result on the GPU, and drops an input whose free waits in Numba's queue."""

# expect: fails
# expect: held-by results
import numpy
from numba import cuda

results = []
for _ in range(80):
    source = cuda.to_device(numpy.ones(1 << 18, dtype=numpy.float32))
    results.append(cuda.device_array_like(source))  # expect: finding growing
    results[-1].copy_to_device(source)

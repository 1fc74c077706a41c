import numpy

# Numba's compiler for CUDA asks for this alias, which NumPy 2.5 has dropped.
vars(numpy).setdefault("row_stack", numpy.vstack)

from numba import cuda  # noqa: E402


@cuda.jit
def add(total, step):
    index = cuda.grid(1)
    if index < step.size:
        total[index] += step[index]


total = cuda.device_array(32 << 20, dtype=numpy.float32)  # @used
spare = cuda.device_array(32 << 20, dtype=numpy.float32)  # @spare
history = []
for _ in range(300):
    step = cuda.device_array(1 << 18, dtype=numpy.float32)  # @kept
    for _ in range(12):
        add[1024, 256](total, step)
    history.append(step)
cuda.synchronize()

"""Buffers from NVIDIA's own bindings, of which one kind is never freed."""

# expect: fails
from cuda.bindings import driver, runtime

runtime.cudaFree(0)
for _ in range(60):
    _, scratch = runtime.cudaMalloc(4 << 20)
    _, result = driver.cuMemAlloc(1 << 20)  # expect: finding growing
    runtime.cudaMemset(scratch, 0, 4 << 20)
    runtime.cudaFree(scratch)

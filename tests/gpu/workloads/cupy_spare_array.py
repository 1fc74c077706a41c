"""One array is only read by cuBLAS, one is only copied, and one is never touched again."""

# expect: passes
# expect: held-by spare
import cupy

matrix = cupy.ones((4096, 8192), dtype="float32")  # expect: in-use
source = cupy.ones(32 << 20, dtype="float32")  # expect: in-use
spare = cupy.ones(32 << 20, dtype="float32")  # expect: finding idle
vectors = cupy.ones((8, 4096), dtype="float32")
for step in range(150):
    (vectors @ matrix).sum()
    source[step : step + 8].get()

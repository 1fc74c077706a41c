"""Every job makes a stream, which its record keeps. CuPy's pool has an arena for each stream."""

# expect: fails
import cupy

records = []
for number in range(150):
    stream = cupy.cuda.Stream()  # expect: finding growing
    with stream:
        records.append((number, stream, float(cupy.ones(1 << 16).sum())))

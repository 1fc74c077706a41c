"""Each frame refers to itself, so its array waits for the garbage collector."""

# expect: passes
import gc

import cupy


class Frame:
    def __init__(self):
        self.pixels = cupy.zeros(4 << 20, dtype=cupy.uint8)  # expect: finding gc-lag
        self.callback = self.total

    def total(self):
        return int(self.pixels.sum())


for number in range(400):
    Frame().total()
    if number % 50 == 20:
        gc.collect()

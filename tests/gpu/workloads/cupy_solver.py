"""An iterative solver whose arrays come and go, on a thread of its own."""

# expect: passes
import threading

import cupy


def solve():
    field = cupy.random.rand(1024, 1024, dtype=cupy.float32)
    recent = []
    for _ in range(300):
        field = cupy.fft.ifft2(cupy.fft.fft2(field) * 0.99).real
        recent = [*recent[-7:], field]


thread = threading.Thread(target=solve)
thread.start()
thread.join()

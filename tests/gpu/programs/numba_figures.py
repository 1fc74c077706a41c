import numpy
from figures import compare
from numba import cuda

kept = cuda.device_array(8 << 20, dtype=numpy.uint8)  # @kept
with cuda.defer_cleanup():
    dropped = [cuda.device_array(4 << 20, dtype=numpy.uint8) for _ in range(3)]  # @dropped
    del dropped
    compare("queued", numba=(0, 12 << 20))
cuda.current_context().memory_manager.deallocations.clear()
compare("cleared")

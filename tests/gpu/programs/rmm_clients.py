"""rmm_clients.py CLIENT RESOURCE: another framework's arrays, with RMM as its allocator."""

import sys

import rmm
from figures import compare

MIB = 1 << 20
client = sys.argv[1]
rmm.reinitialize(pool_allocator=sys.argv[2] == "pool", initial_pool_size=64 * MIB)
given = rmm.mr.StatisticsResourceAdaptor(rmm.mr.get_current_device_resource())
rmm.mr.set_current_device_resource(given)

if client == "cupy":
    import cupy
    from rmm.allocators.cupy import rmm_cupy_allocator

    cupy.cuda.set_allocator(rmm_cupy_allocator)
    array = cupy.empty(6 * MIB, dtype="uint8")  # @cupy
elif client == "numba":
    from numba import cuda
    from rmm.allocators.numba import RMMNumbaManager

    cuda.set_memory_manager(RMMNumbaManager)
    array = cuda.device_array(6 * MIB, dtype="uint8")  # @numba
else:
    import torch
    from rmm.allocators.torch import rmm_torch_allocator

    torch.cuda.memory.change_current_allocator(rmm_torch_allocator)
    array = torch.empty(6 * MIB, dtype=torch.uint8, device="cuda")  # @torch
compare("made", rmm=given.allocation_counts.current_bytes)

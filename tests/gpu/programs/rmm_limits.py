"""rmm_limits.py RESOURCE LIMIT_MIB [spill]: asks for 72 MiB in all, and says how that went."""

import json
import sys

import rmm
from rmm import mr

MIB = 1 << 20
limit = int(sys.argv[2]) * MIB
plain = mr.CudaMemoryResource()
resource = {
    "pool": lambda: mr.PoolMemoryResource(plain, limit, limit),
    "arena": lambda: mr.ArenaMemoryResource(plain, limit),
    "limiting": lambda: mr.LimitingResourceAdaptor(plain, limit),
    "pinned": lambda: mr.PoolMemoryResource(mr.PinnedHostMemoryResource(), limit, limit),
    "managed": lambda: mr.PoolMemoryResource(mr.ManagedMemoryResource(), limit, limit),
}[sys.argv[1]]()
buffers = []
if "spill" in sys.argv:
    resource = mr.FailureCallbackResourceAdaptor(resource, lambda _: buffers.clear() or True)
mr.set_current_device_resource(resource)

try:
    buffers.append(rmm.DeviceBuffer(size=48 * MIB))
    buffers.append(rmm.DeviceBuffer(size=24 * MIB))  # @asked
    print("fact error null")
except MemoryError as error:
    print("fact error", json.dumps(str(error)))

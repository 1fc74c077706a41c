"""rmm_figures.py RESOURCE: blocks from one stack of RMM's resources, beside RMM's own figures."""

import sys
import threading

import rmm
from figures import compare
from rmm import mr

MIB = 1 << 20

# What is taken from the driver, and what the program is given, are each counted by RMM.
taken = mr.StatisticsResourceAdaptor(mr.CudaMemoryResource())
pools = []


def pool(upstream=taken):
    pools.append(mr.PoolMemoryResource(upstream, 8 * MIB))
    return pools[-1]


RESOURCES = {
    "pool": pool,
    "arena": lambda: mr.ArenaMemoryResource(taken, 256 * MIB),
    "fixed": lambda: mr.FixedSizeMemoryResource(taken, 8 * MIB, 2),
    "binning": lambda: mr.BinningMemoryResource(pool(), 8, 12),
    "nested": lambda: mr.PoolMemoryResource(mr.ArenaMemoryResource(pool(), 256 * MIB), MIB),
    "adapted": lambda: mr.TrackingResourceAdaptor(mr.LimitingResourceAdaptor(pool(), 999 * MIB)),
    "pool_on_async": lambda: pool(mr.CudaAsyncMemoryResource()),
    "plain": lambda: taken,
    "async": mr.CudaAsyncMemoryResource,
}
given = mr.StatisticsResourceAdaptor(RESOURCES[sys.argv[1]]())
mr.set_current_device_resource(given)


def step(name):
    counts = given.allocation_counts
    held = pools[0].pool_size() if pools else taken.allocation_counts.current_bytes
    compare(name, rmm=[counts.current_bytes, counts.current_count, counts.peak_bytes, held])


def work():
    for turn in range(200):
        rmm.DeviceBuffer(size=256 * (1 + turn % 40))
    buffers.append(rmm.DeviceBuffer(size=MIB))  # @thread


buffers = [rmm.DeviceBuffer(size=size) for size in (256, 1024, 77 * 1024, 7 * MIB)]  # @made
step("filled")
threads = [threading.Thread(target=work) for _ in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
step("threaded")
buffers.append(rmm.DeviceBuffer(size=8 * MIB))
buffers[1].resize(2 * MIB)  # @resized
del buffers[3]
step("changed")
buffers.clear()
step("emptied")

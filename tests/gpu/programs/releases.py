"""Fills a cache in several ways. Each time it does what its own report says would empty it."""

import contextlib
import gc
import json
import os
import re
import subprocess
import sys

MIB = 1 << 20


def dump(*options):
    command = [os.environ["GPUMEMTRACE_TEST_COMMAND"], "dump", *options, str(os.getpid())]
    return subprocess.check_output(command, text=True)


def device():
    return json.loads(dump("--format", "json"))["processes"][0]["devices"][0]


def follow(step, otherwise, **names):
    """Makes the call that the tip names, or if there is no tip, the framework's usual one."""
    report = " ".join(dump().split())
    tip = re.search(r"tip (\S+) would give (\d+) MiB back", report)
    before = device()
    eval(tip[1] if tip else otherwise, names)
    saved = before["total_bytes"] - device()["total_bytes"]
    pool = next(pool for pool in before["pools"] if pool["name"] == sys.argv[1])
    fact = {"promised": tip and int(tip[2]) * MIB, "saved": saved, "pool": pool, "report": report}
    print("fact", step, json.dumps(fact), flush=True)


def with_torch():
    import torch

    def fill(mib):
        return torch.ones(mib * MIB, dtype=torch.uint8, device="cuda")[0] + 1

    def empty(step):
        torch.cuda.synchronize()
        follow(step, "torch.cuda.empty_cache()", torch=torch)

    fill(400)
    empty("plain")
    if "Async" in os.environ["PYTORCH_CUDA_ALLOC_CONF"]:
        return

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        fill(300)
    fill(200)
    empty("graph")
    del graph
    gc.collect()
    empty("graph_deleted")
    if os.environ["PYTORCH_CUDA_ALLOC_CONF"]:
        return

    pool = torch.cuda.MemPool()
    with torch.cuda.use_mem_pool(pool):
        fill(300)
    fill(200)
    empty("private")
    del pool

    with contextlib.suppress(Exception), torch.cuda.graph(torch.cuda.CUDAGraph()):
        fill(300).item()
    gc.collect()
    fill(200)
    empty("failed")


def with_cupy():
    import cupy

    def empty(step):
        follow(step, "cupy.get_default_memory_pool().free_all_blocks()", cupy=cupy)

    cupy.empty(400 * MIB, "uint8")
    empty("plain")
    stream = cupy.cuda.Stream()
    with stream:
        cupy.empty(300 * MIB, "uint8")
    del stream
    empty("dead_stream")


def with_numba():
    import numpy
    from numba import cuda

    cuda.device_array(400 * MIB, dtype=numpy.uint8)
    follow("plain", "None", cuda=cuda)


{"torch": with_torch, "cupy": with_cupy, "numba": with_numba}[sys.argv[1]]()

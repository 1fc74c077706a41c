"""Prints a dump of this process beside the figures that NVML and the frameworks give."""

import json
import os
import subprocess

import pynvml


def compare(step, **pools):
    """Each keyword is a pool's name, with its own (live, reserved) bytes."""
    pynvml.nvmlInit()
    command = [os.environ["GPUMEMTRACE_TEST_COMMAND"], "dump", "--format", "json", str(os.getpid())]
    traced = json.loads(subprocess.check_output(command))["processes"][0]
    running = pynvml.nvmlDeviceGetComputeRunningProcesses(pynvml.nvmlDeviceGetHandleByIndex(0))
    nvml = next(each.usedGpuMemory for each in running if each.pid == os.getpid())
    print("fact", step, json.dumps({"traced": traced, "nvml": nvml, "pools": pools}), flush=True)


def of_torch(torch):
    torch.cuda.synchronize()
    return torch.cuda.memory_allocated(), torch.cuda.memory_reserved()


def of_cupy(*pools):
    return sum(pool.used_bytes() for pool in pools), sum(pool.total_bytes() for pool in pools)


def of_jax(jax):
    jax.block_until_ready(jax.live_arrays("gpu"))
    figures = jax.devices()[0].memory_stats()
    return figures["bytes_in_use"], figures["pool_bytes"]

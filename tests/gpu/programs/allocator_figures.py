"""After each step, prints a dump of itself beside NVML's and PyTorch's own figures."""

import json
import os
import subprocess

import pynvml
import torch


def compare(step):
    torch.cuda.synchronize()
    command = [os.environ["GPUMEMTRACE_COMMAND"], "dump", "--format", "json", str(os.getpid())]
    traced = json.loads(subprocess.check_output(command))["processes"][0]["devices"][0]
    running = pynvml.nvmlDeviceGetComputeRunningProcesses(pynvml.nvmlDeviceGetHandleByIndex(0))
    figures = {
        "step": step,
        "traced": traced,
        "nvml": next(each.usedGpuMemory for each in running if each.pid == os.getpid()),
        "reserved": torch.cuda.memory_reserved(),
        "allocated": torch.cuda.memory_allocated(),
    }
    print(json.dumps(figures), flush=True)


pynvml.nvmlInit()
blocks = [torch.ones(size << 18, device="cuda") for size in (1, 3, 30, 100, 7, 64, 64, 2)]
compare("filled")
small = [torch.ones(size, device="cuda") for size in (1, 1000, 77777)]
square = torch.randn(1024, 1024, device="cuda", requires_grad=True)
(square @ square).sum().backward()
compare("backward")
del blocks[::2], blocks[1]
compare("holes")
torch.cuda.empty_cache()
compare("emptied")

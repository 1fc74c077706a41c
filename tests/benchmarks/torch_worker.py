"""One of overhead.py's processes. It is told a load on each line, and answers with its time."""

import ctypes
import os
import random
import sys
import time
from pathlib import Path

import torch

REPORT_USAGE = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"


def training_step(layers, width, batch, length):
    layer = torch.nn.TransformerEncoderLayer(
        width, width // 64, 4 * width, batch_first=True, device="cuda", dtype=torch.bfloat16
    )
    model = torch.nn.TransformerEncoder(layer, layers, enable_nested_tensor=False)
    optimizer = torch.optim.AdamW(model.parameters())
    data = torch.randn(batch, length, width, device="cuda", dtype=torch.bfloat16)

    def step():
        model(data).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def settle():
    """Where a worker runs matters too, so all of its threads get the same few cores as the rest."""
    cores = sorted(os.sched_getaffinity(0))[-4:]
    for thread in os.listdir("/proc/self/task"):
        os.sched_setaffinity(int(thread), cores)
    return len(cores)


def time_calls(call, count):
    call()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(count):
        call()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / count


class Switch:
    """Drives switch.c."""

    def __init__(self):
        libraries = (os.environ["LD_PRELOAD"].split()[-1], Path(torch.__path__[0], "lib/libc10.so"))
        self.hook, self.bypass = (
            ctypes.cast(ctypes.CDLL(library)[REPORT_USAGE], ctypes.c_void_p).value
            for library in libraries
        )
        self.target = ctypes.c_void_p.in_dll(ctypes.CDLL(None), "switch_target")
        self.target.value = self.hook

    def ratio(self, call, count):
        taken = {}
        for target in random.sample([self.hook, self.bypass], 2):
            self.target.value = target
            taken[target] = time_calls(call, count)
        return taken[self.hook] / taken[self.bypass]


def main(variant, *names):
    measure = Switch().ratio if variant == "switched" else time_calls
    if variant == "recorder":
        torch.cuda.memory._record_memory_history(stacks="all", max_entries=100_000)
    device = torch.device("cuda")
    # With the calls in one turn. Each turn is long enough to pay for entering its own tensors.
    makers = {
        "tensor": lambda: (lambda: torch.empty(256, device=device), 10_000),
        "small": lambda: (training_step(6, 128, 4, 32), 4),
        "large": lambda: (training_step(12, 768, 16, 1024), 4),
    }
    loads = {name: makers[name]() for name in names}
    for load in map(str.strip, sys.stdin):
        answer = settle() if load == "settle" else measure(*loads[load])
        if load == "large":
            torch.cuda.empty_cache()  # The other workers need the room.
        print(answer, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

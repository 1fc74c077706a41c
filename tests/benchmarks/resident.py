"""The host memory of a training run: bare, traced, and under PyTorch's recorder and MemTracker.

    resident.py --build build

Four processes train at once for the same time. Each figure is the resident size halfway and at
the end, and the most that it ever was, which includes the passing copy that a checkpoint makes.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import loads
from preloading import environment

TOOLS = {"recorder": partial(loads.recorder, entries=100_000), "memtracker": loads.memtracker}


def resident_mib():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20


def train(tool, seconds):
    load, steps, sizes = loads.small(), 0, []
    load.call()
    with TOOLS[tool](load) if tool in TOOLS else nullcontext(load.call) as call:
        for _ in range(2):
            deadline = time.monotonic() + seconds / 2
            while time.monotonic() < deadline:
                call()
                steps += 1
            sizes.append(resident_mib())
    print(steps, *sizes, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default="build")
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--train", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.train:
        train(options.train, options.seconds)
        return

    with tempfile.TemporaryDirectory() as folder:
        processes = {
            tool: subprocess.Popen(
                [sys.executable, __file__, "--train", tool, "--seconds", str(options.seconds)],
                env=environment(options.build.resolve(), folder, tool == "traced"),
                stdout=subprocess.PIPE,
            )
            for tool in ("bare", "traced", *TOOLS)
        }
        results = {tool: process.communicate()[0].split() for tool, process in processes.items()}
    for tool, result in results.items():
        if not result:
            print(f"{tool:11}failed")
            continue
        sizes = zip(("halfway", "at the end", "at most"), result[1:], results["bare"][1:])
        parts = (f"{float(a):.0f} MiB ({float(a) - float(b):+.1f}) {when}" for when, a, b in sizes)
        print(f"{tool:11}{int(result[0]):6} steps:", ", ".join(parts))


if __name__ == "__main__":
    main()

"""The longest pause of a PyTorch program with 100,000 sites, each of which holds a tensor.

    pauses.py --build build

The program makes tensors without a break, and notes the longest time between two. That is taken
over each of several checkpoints and dumps, which name the tensors, and over quiet stretches. Beside
them stands the time for a snapshot of PyTorch's recorder, with Python's frames only.
"""

import argparse
import os
import select
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import loads
from preloading import environment

LINES = 1000
GIVE_UP_S = 60


def fill(sites):
    import torch

    scope = {"empty": torch.empty, "device": loads.torch_device(), "kept": []}
    for part in range(sites // LINES):
        source = "kept.append(empty(128, device=device))\n" * LINES
        exec(compile(source, f"part{part}.py", "exec"), scope)
    return scope["kept"]


def work(tool, sites):
    """Each line of the standard input ends a stretch, and is answered with its longest pause."""
    import torch

    load = loads.tensor()
    if tool == "recorder":
        with loads.recorder(load, stacks="python"):
            kept = fill(sites)
            start = time.perf_counter()
            torch.cuda.memory._snapshot()
            print((time.perf_counter() - start) * 1e3)
        return
    kept, longest = fill(sites), 0.0
    while kept:
        print(longest * 1e3, flush=True)
        longest, last = 0.0, time.perf_counter()
        while not select.select([0], [], [], 0)[0]:
            for _ in range(100):
                load.call()
                now = time.perf_counter()
                longest, last = max(longest, now - last), now
        if not sys.stdin.readline():
            os._exit(0)


def print_pauses(name, program, cause, rounds):
    def stretch():
        print(file=program.stdin, flush=True)
        return float(program.stdout.readline())

    stretch()
    pauses = []
    for _ in range(rounds):
        cause()
        pauses.append(stretch())
    listed = ", ".join(f"{pause:.1f}" for pause in pauses)
    print(f"{name:11}longest pause {statistics.median(pauses):.1f} ms, the median of {listed}")


def await_checkpoint(folder):
    def written():
        with suppress(FileNotFoundError):
            return [file.stat().st_mtime_ns for file in folder.glob("*checkpoint.gmt.json")]

    before, deadline = written(), time.monotonic() + GIVE_UP_S
    while written() == before:
        if time.monotonic() > deadline:
            sys.exit("no checkpoint was written")
        time.sleep(0.05)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default="build")
    parser.add_argument("--sites", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--work", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.work:
        work(options.work, options.sites)
        return

    build, rounds = options.build.resolve(), options.rounds

    def start(tool, folder, checkpoint_s=0):
        argv = [sys.executable, __file__, "--work", tool, "--sites", str(options.sites)]
        env = environment(build, folder, tool == "traced")
        env["GPUMEMTRACE_CHECKPOINT"] = str(checkpoint_s)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        return subprocess.Popen(argv, env=env, **pipes)

    with tempfile.TemporaryDirectory() as folder:
        recorder = start("recorder", folder)
        with start("traced", folder) as dumped, start("traced", folder, 1) as saved:
            snapshot_ms = recorder.communicate()[0]
            if snapshot_ms:
                print(f"{'recorder':11}a snapshot takes {float(snapshot_ms):.0f} ms")
            saved.stdout.readline()
            dumped.stdout.readline()
            print_pauses("checkpoint", saved, lambda: await_checkpoint(Path(folder)), rounds)
            saved.stdin.close()
            print_pauses("quiet", dumped, lambda: time.sleep(0.5), rounds)
            dump = [build / "src/gpumemtrace", "dump", "--output", os.devnull, str(dumped.pid)]
            print_pauses("dump", dumped, lambda: subprocess.check_output(dump), rounds)


if __name__ == "__main__":
    main()

"""The longest pause of a PyTorch program with 100,000 sites, each of which holds a tensor.

    pauses.py --build build

The program makes tensors without a break, and notes the longest time between two. That is taken
over each of several checkpoints and dumps, which name the tensors, and over quiet stretches. Beside
them stands the time for a snapshot of PyTorch's recorder, with Python's frames only. Another
program has few sites and a leak that nothing in Python holds, which makes for the longest search.

The pace is that of tensors meanwhile, against a quiet stretch just before.
"""

import argparse
import ctypes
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
CALLS_PER_LEAK = 2000
QUIET_S = 0.5
GIVE_UP_S = 60


def fill(sites):
    import torch

    scope = {"empty": torch.empty, "device": loads.torch_device(), "kept": []}
    for part in range(sites // LINES):
        source = "kept.append(empty(128, device=device))\n" * LINES
        exec(compile(source, f"part{part}.py", "exec"), scope)
    return scope["kept"]


def leak_unheld():
    import torch

    lost = torch.empty(1 << 14, device=loads.torch_device())
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(lost))
    ctypes.CDLL(None).gpumemtrace_mark_v1(b"step")


def work(tool, sites):
    """Each line of the standard input ends a stretch, and is answered with its figures."""
    import torch

    load = loads.tensor()
    if tool == "recorder":
        with loads.recorder(load, stacks="python"):
            _kept = fill(sites)
            start = time.perf_counter()
            torch.cuda.memory._snapshot()
            print((time.perf_counter() - start) * 1e3)
        return
    _kept = fill(0 if tool == "unheld" else sites)
    print("ready", flush=True)
    while True:
        longest, calls = 0.0, 0
        start = last = time.perf_counter()
        while not calls or not select.select([0], [], [], 0)[0]:
            calls += 100
            if tool == "unheld" and calls % CALLS_PER_LEAK == 0:
                leak_unheld()
            for _ in range(100):
                load.call()
                now = time.perf_counter()
                longest, last = max(longest, now - last), now
        if not sys.stdin.readline():
            os._exit(0)
        print(longest * 1e3, calls / (last - start), last - start, flush=True)


def print_pauses(name, program, cause, rounds):
    def stretch():
        print(file=program.stdin, flush=True)
        return [float(word) for word in program.stdout.readline().split()]

    stretch()
    rows = []
    for _ in range(rounds):
        time.sleep(QUIET_S)
        quiet_pace = stretch()[1]
        cause()
        pause, pace, seconds = stretch()
        rows.append((pause, pace / quiet_pace, seconds))
    for label, figures in zip(("longest pause, ms", "pace", "seconds"), zip(*rows)):
        listed = ", ".join(f"{figure:.2f}" for figure in figures)
        print(f"{name:11}{label:18}{statistics.median(figures):6.2f}, the median of {listed}")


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
        env = environment(build, folder, tool != "recorder")
        env["GPUMEMTRACE_CHECKPOINT"] = str(checkpoint_s)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        return subprocess.Popen(argv, env=env, **pipes)

    def print_dumps(name, program):
        dump = [build / "src/gpumemtrace", "dump", "--output", os.devnull, str(program.pid)]
        print_pauses(name, program, lambda: subprocess.check_output(dump), rounds)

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
            print_pauses("quiet", dumped, lambda: time.sleep(QUIET_S), rounds)
            print_dumps("dump", dumped)
        with start("unheld", folder) as leaking:
            leaking.stdout.readline()
            print_dumps("unheld", leaking)


if __name__ == "__main__":
    main()

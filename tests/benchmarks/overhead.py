"""What tracing costs a program on a real GPU, beside PyTorch's recorder and MemTracker.

    overhead.py --build build
    overhead.py --build build --loads tensor cuda_jl_array --seconds 20

Each framework has one process, and only one works at a time. It takes pairs of short turns, one
bare and one under a tool, in a random order (switch.py). A figure is the mean of the middle 60% of
the pairs, give or take two standard errors. That leaves out checkpoints, which pauses.py times.
All threads are kept to four cores, or to one, where the library's own thread takes the program's
time. launches.c times a launch in the same way, and cuda_jl.jl an array in the `julia` on the PATH.
"""

import argparse
import json
import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import loads
from preloading import environment
from switch import Switch

SPARE, ONE = 4, 1
# The process, and the parts of the time for the library with a spare core, for the library on one
# core, and for each other tool.
LOADS = {
    "tensor": ("torch", 3, 3, 1),
    "small": ("torch", 18, 12, 2),
    "large": ("torch", 7, 0, 2),
    "generate": ("torch", 14, 9, 2),
    "graph": ("torch", 3, 2, 0.5),
    "cupy_array": ("cupy", 1.5, 1.5, 0),
    "stream_ordered": ("cupy", 1.5, 1.5, 0),
    "jax_array": ("jax", 4, 3, 0),
    "cuda_jl_array": ("julia", 1.5, 1.5, 0),
}
CORES = sorted(os.sched_getaffinity(0))
TRIMMED = 0.2


def keep_to(count, pid="self"):
    for thread in os.listdir(f"/proc/{pid}/task"):
        with suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread), CORES[-count:])


def time_turn(load, call, warm_calls):
    for _ in range(warm_calls):
        call()
    load.wait()
    start = time.perf_counter()
    for _ in range(load.calls):
        call()
    load.wait()
    os.sched_yield()  # to the library's thread, if it is waiting for this core
    return (time.perf_counter() - start) / load.calls / load.arrays


@contextmanager
def under(tool, load, switch):
    with nullcontext() if tool == "traced" else switch.off():
        is_ours = tool in ("bare", "traced")
        with nullcontext(load.call) if is_ours else getattr(loads, tool)(load) as call:
            yield call


def take_pairs(load, tool, seconds, switch):
    """The first pair is only to warm up, and so is each turn's first call, as a tool that is left
    on has its data in the caches. The recorder's ring is filled before it is timed."""
    pairs, deadline = [], math.inf
    while len(pairs) < 4 or time.monotonic() < deadline:
        taken = {}
        for name in random.sample(["bare", tool], 2):
            with under(name, load, switch) as call:
                warm_calls = load.calls if name == "recorder" else int(tool != "memtracker")
                taken[name] = time_turn(load, call, warm_calls)
        pairs.append((taken["bare"], taken[tool]))
        deadline = min(deadline, time.monotonic() + seconds)
    return pairs[1:]


def work(names):
    """Answers each line of the standard input with its pairs."""
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    made = {}
    for name in names:
        try:
            made[name] = load = getattr(loads, name)()
            time_turn(load, load.call, 1)
        except Exception as error:  # The other loads are still worth having.
            print(f"{name} cannot be run: {error!r}", file=sys.stderr)
    switch = Switch()
    if "cupy.cuda.memory_hook" in sys.modules:
        switch.cover_cupy()
    print("ready", file=answers)
    for name, tool, seconds in map(json.loads, sys.stdin):
        try:
            answer = take_pairs(made[name], tool, seconds, switch)
        except Exception as error:
            answer = repr(error)
        print(json.dumps(answer), file=answers)


def trimmed_mean(values):
    """With two standard errors, by Tukey and McLaughlin's rule."""
    ranked, cut = sorted(values), int(len(values) * TRIMMED)
    kept = ranked[cut : len(ranked) - cut]
    spread = statistics.stdev([kept[0]] * cut + kept + [kept[-1]] * cut)
    return statistics.mean(kept), 2 * spread * math.sqrt(len(ranked)) / len(kept)


def plan(names):
    """The other tools come last, since they may leave something behind."""
    rows = []
    for name in names:
        _, spare, one, other = LOADS[name]
        rows += [(name, "traced", SPARE, spare), (name, "traced", ONE, one)]
        rows += [(name, "recorder", SPARE, other), (name, "memtracker", SPARE, other)]
        rows += [(name, "recorder", ONE, other)] * (name == "tensor")
    order = ["traced", "recorder", "memtracker"]
    return sorted((row for row in rows if row[3]), key=lambda row: order.index(row[1]))


def print_row(worker, name, tool, cores, seconds):
    """Returns the seconds that the tool adds to a call."""
    keep_to(cores, worker.pid)
    with suppress(BrokenPipeError):
        os.write(worker.stdin.fileno(), f"{json.dumps([name, tool, seconds])}\n".encode())
    pairs = json.loads(worker.stdout.readline() or '"its process has ended"')
    head = f"{name:15}{tool:11}{'one core' if cores == ONE else 'spare core':11}"
    if isinstance(pairs, str):
        print(head, "failed:", pairs[:200], flush=True)
        return None
    bare = statistics.median(bare for bare, _ in pairs)
    ratio, error = trimmed_mean([other / bare for bare, other in pairs])
    added = (ratio - 1) * bare
    print(
        f"{head}{ratio:7.4f}x ± {error:.4f}  adds {added * 1e6:9.3f} to {bare * 1e6:9.2f} us"
        f"  ({len(pairs)} pairs)",
        flush=True,
    )
    return added


def print_shares(added):
    comparisons = [("tensor", "recorder")]
    comparisons += [(name, "traced") for name in LOADS if LOADS[name][0] != "torch"]
    for name, tool in comparisons:
        for cores in (SPARE, ONE):
            ours, base = added.get((name, "traced", cores)), added.get(("tensor", tool, cores))
            if ours and base:
                against = "the recorder's" if tool == "recorder" else "a tensor's"
                print(f"{name}'s added cost over {against}, {cores} cores: {ours / base:.3f}")


def print_launches(build, env):
    for cores in (SPARE, ONE):
        keep_to(cores)
        done = subprocess.run(build / "tests/benchmarks/launches", env=env, stdout=subprocess.PIPE)
        if done.returncode == 0:
            bare, added = map(float, done.stdout.split())
            print(f"launch, {cores} cores: {1 + added / bare:.4f}x, {added:.1f} on {bare:.0f} ns")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default="build")
    parser.add_argument("--seconds", type=int, default=120, help="for all the turns together")
    in_python = [name for name, (process, *_) in LOADS.items() if process != "julia"]
    parser.add_argument("--loads", nargs="+", choices=LOADS, default=in_python)
    parser.add_argument("--work", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.work:
        work(options.loads)
        return

    build, rows = options.build.resolve(), plan(options.loads)
    part_s = options.seconds / sum(row[3] for row in rows)
    with tempfile.TemporaryDirectory() as folder:
        env, workers, added = environment(build, folder), {}, {}
        for process in {LOADS[name][0] for name in options.loads}:
            names = [name for name in options.loads if LOADS[name][0] == process]
            argv = [sys.executable, __file__, "--work", "--loads", *names]
            if process == "julia":
                argv = ["julia", "--startup-file=no", Path(__file__).with_name("cuda_jl.jl")]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            workers[process] = subprocess.Popen(argv, env=env, **pipes)
        for worker in workers.values():
            worker.stdout.readline()
        print_launches(build, env)
        for name, tool, cores, parts in rows:
            worker = workers[LOADS[name][0]]
            added[name, tool, cores] = print_row(worker, name, tool, cores, parts * part_s)
        print_shares(added)
        for worker in workers.values():
            worker.stdin.close()
        for worker in workers.values():
            worker.wait()
            if not any(Path(folder).glob(f"*-{worker.pid}-*exit.gmt.json")):
                sys.exit("a process wrote no snapshot, so its figures do not count")


if __name__ == "__main__":
    main()

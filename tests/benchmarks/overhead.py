"""What tracing costs a PyTorch program on a real GPU, as ratios within one run.

    overhead.py --build build
    overhead.py --build build --loads small --copies 30

Keeps several processes for each variant, and has them take turns at each load in a random order. A
variant's figure is the mean of its processes' medians, give or take two standard errors.

Two bare processes differ by more than the effects measured here. So one more traced process sends
its tensors to the hook and past it by turns. That leaves out the hooks on the driver, which
launches.c times in the same way.
"""

import argparse
import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

VARIANTS = ("bare", "traced", "recorder")
# The unit of a call, and the parts of the time for the variants and for the switched process.
LOADS = {"tensor": ("us", 8, 2), "small": ("ms", 50, 15), "large": ("ms", 20, 5)}


def start(variant, loads, build, folder):
    library = build / "src/libgpumemtrace.so"
    preloads = {"traced": library, "switched": f"{build}/tests/benchmarks/libswitch.so {library}"}
    env = {"OMP_NUM_THREADS": "1", "GPUMEMTRACE_DIR": folder}
    return subprocess.Popen(
        [sys.executable, Path(__file__).with_name("torch_worker.py"), variant, *loads],
        env=os.environ | env | {"LD_PRELOAD": str(preloads.get(variant, ""))},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        bufsize=1,
    )


def ask(workers, load):
    for worker in workers:
        print(load, file=worker.stdin)
    return [float(worker.stdout.readline()) for worker in workers]


def warm_up(workers, loads):
    for load in loads:
        at_once = 3 if load == "large" else len(workers)
        for first in range(0, len(workers), at_once):
            ask(workers[first : first + at_once], load)
    ask(workers, "settle")


def take_turns(workers, load, seconds):
    """Each worker's answers, from as many rounds as start within the time."""
    answers = {worker: [] for worker in workers}
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        for worker in random.sample(workers, len(workers)):
            answers[worker] += ask([worker], load)
    return answers


def finish(worker):
    """Returns its resident MiB, and the seconds that it took to exit."""
    pages = int(Path(f"/proc/{worker.pid}/statm").read_text().split()[1])
    begun = time.perf_counter()
    worker.stdin.close()
    worker.wait()
    return pages * os.sysconf("SC_PAGESIZE") / 2**20, time.perf_counter() - begun


def print_launches(build):
    library = build / "src/libgpumemtrace.so"
    with tempfile.TemporaryDirectory() as folder:
        env = {"LD_PRELOAD": str(library), "GPUMEMTRACE_DIR": folder, "GPUMEMTRACE_QUIET": "1"}
        output = subprocess.check_output(build / "tests/benchmarks/launches", env=os.environ | env)
    bare, added = map(float, output.split())
    print(f"the hook adds {added:.1f} ns to a launch of {bare:.0f} ns ({1 + added / bare:.4f}x)")


def mean_and_error(values):
    return statistics.mean(values), 2 * statistics.stdev(values) / math.sqrt(len(values))


def median_and_error(values):
    """Half the width of the median's 95% interval, which is found by rank."""
    ranked, reach = sorted(values), math.isqrt(len(values))
    middle = len(ranked) // 2
    low, high = ranked[max(middle - reach, 0)], ranked[min(middle + reach, len(ranked) - 1)]
    return statistics.median(ranked), (high - low) / 2


def print_load(load, groups, switched, part_s):
    unit, parts, switched_parts = LOADS[load]
    workers = [worker for group in groups.values() for worker in group]
    answers = take_turns(workers, load, part_s * parts)
    print(f"{load}, {len(answers[workers[0]])} turns for each process")
    figures = {
        variant: mean_and_error([statistics.median(answers[worker]) for worker in group])
        for variant, group in groups.items()
    }
    bare, bare_error = figures["bare"]
    for variant, (mean, error) in figures.items():
        line = f"  {variant:10}{mean * {'us': 1e6, 'ms': 1e3}[unit]:8.2f} {unit}"
        if variant != "bare":
            line += f"  {mean / bare:.3f}x ± {math.hypot(error, bare_error) / bare:.3f}"
        print(line)
    ratios = take_turns([switched], load, part_s * switched_parts)[switched]
    ratio, error = median_and_error(ratios)
    print(f"  {'switched':23}{ratio:.3f}x ± {error:.3f}, from {len(ratios)} pairs")


def print_endings(groups):
    for variant, group in groups.items():
        resident, taken = map(statistics.median, zip(*map(finish, group[:3])))
        print(f"{variant}: {resident:.0f} MiB resident, and {taken:.2f} s to exit")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default="build")
    parser.add_argument("--copies", type=int, default=12, help="bare processes, and traced ones")
    parser.add_argument("--seconds", type=int, default=120, help="for all the turns together")
    parser.add_argument("--loads", nargs="+", choices=LOADS, default=list(LOADS))
    options = parser.parse_args()
    if options.copies < 2:
        parser.error("--copies must be at least 2")

    build, loads = options.build.resolve(), options.loads
    part_s = options.seconds / sum(sum(LOADS[load][1:]) for load in loads)
    print_launches(build)
    with tempfile.TemporaryDirectory() as folder:
        counts = dict(zip(VARIANTS, (options.copies, options.copies, 3)))
        groups = {v: [start(v, loads, build, folder) for _ in range(n)] for v, n in counts.items()}
        switched = start("switched", loads, build, folder)
        workers = [switched, *(worker for group in groups.values() for worker in group)]
        warm_up(workers, loads)
        for load in loads:
            print_load(load, groups, switched, part_s)
        print_endings(groups)
        for worker in workers:
            worker.stdin.close()
        for worker in workers:
            worker.wait()
        if len(list(Path(folder).glob("*exit.gmt.json"))) != options.copies + 1:
            sys.exit("a traced worker wrote no snapshot, so those figures do not count")


if __name__ == "__main__":
    main()

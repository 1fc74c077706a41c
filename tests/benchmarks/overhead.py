"""What tracing costs a PyTorch program on a real GPU, as ratios within one run.

    overhead.py --build build

Keeps several worker processes for each variant, since two bare processes differ by more than the
effects measured here, and has them take turns at each load in a random order. The control is bare
too, and shows how much of that noise is left.
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

VARIANTS = ("bare", "control", "traced", "recorder")
# Calls in one turn, and the unit that a call is printed in.
LOADS = {
    "tensor": (10_000, "us"),
    "small step": (4, "ms"),
    "large step": (4, "ms"),
}


def training_step(layers, width, batch, length):
    import torch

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


def work(variant):
    import torch

    if variant == "recorder":
        torch.cuda.memory._record_memory_history(stacks="all", max_entries=100_000)
    device = torch.device("cuda")
    calls = {
        "tensor": lambda: torch.empty(256, device=device),
        "small step": training_step(6, 128, 4, 32),
        "large step": training_step(12, 768, 16, 1024),
    }
    for line in sys.stdin:
        load = line.strip()
        if load == "settle":
            print(settle(), flush=True)
            continue
        call, count = calls[load], LOADS[load][0]
        call()
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(count):
            call()
        torch.cuda.synchronize()
        taken = (time.perf_counter() - start) / count
        if load == "large step":
            torch.cuda.empty_cache()  # The other workers need the room.
        print(taken, flush=True)


def start(variant, library, folder):
    tracing = {"LD_PRELOAD": str(library), "GPUMEMTRACE_DIR": folder}
    return subprocess.Popen(
        [sys.executable, __file__, "--worker", variant],
        env=os.environ | {"OMP_NUM_THREADS": "1"} | (tracing if variant == "traced" else {}),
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


def take_turns(variants, budget):
    """The seconds for one call, by load and variant, from as many turns as fit the budget."""
    workers = list(variants)
    ask(workers, "tensor")
    ask(workers, "small step")
    for first in range(0, len(workers), 3):
        ask(workers[first : first + 3], "large step")
    ask(workers, "settle")
    seconds = {load: {variant: [] for variant in VARIANTS} for load in LOADS}
    deadline = time.monotonic() + budget
    while time.monotonic() < deadline:
        for load in LOADS:
            for worker in random.sample(workers, len(workers)):
                seconds[load][variants[worker]] += ask([worker], load)
    return seconds


def finish(worker):
    """Returns its resident MiB, and the seconds that it took to exit."""
    pages = int(Path(f"/proc/{worker.pid}/statm").read_text().split()[1])
    begun = time.perf_counter()
    worker.stdin.close()
    worker.wait()
    return pages * os.sysconf("SC_PAGESIZE") / 2**20, time.perf_counter() - begun


def print_launches(build, library):
    with tempfile.TemporaryDirectory() as folder:
        env = {"LD_PRELOAD": str(library), "GPUMEMTRACE_DIR": folder, "GPUMEMTRACE_QUIET": "1"}
        output = subprocess.check_output(build / "tests/benchmarks/launches", env=os.environ | env)
    bare, added = map(float, output.split())
    print(f"the hook adds {added:.1f} ns to a launch of {bare:.0f} ns ({1 + added / bare:.4f}x)")


def print_times(seconds):
    print(
        f"median of {len(seconds['tensor']['bare']):<4}"
        + "".join(f"{variant:>20}" for variant in VARIANTS)
    )
    for load, (_, unit) in LOADS.items():
        scale = {"us": 1e6, "ms": 1e3}[unit]
        medians = [statistics.median(seconds[load][variant]) * scale for variant in VARIANTS]
        cells = (f"{median:11.2f} ({median / medians[0]:5.3f}x)" for median in medians)
        print(f"{load + ', ' + unit:14}" + "".join(cells))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default="build")
    parser.add_argument("--copies", type=int, default=4, help="workers for each variant")
    parser.add_argument("--seconds", type=int, default=60, help="after which no turn starts")
    parser.add_argument("--worker", choices=VARIANTS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        return work(options.worker)

    library = options.build.resolve() / "src/libgpumemtrace.so"
    print_launches(options.build, library)
    endings = {variant: [] for variant in VARIANTS}
    with tempfile.TemporaryDirectory() as folder:
        variants = {start(v, library, folder): v for v in VARIANTS * options.copies}
        seconds = take_turns(variants, options.seconds)
        print_times(seconds)
        for worker, variant in variants.items():
            endings[variant].append(finish(worker))
        if len(list(Path(folder).glob("*exit.gmt.json"))) != options.copies:
            sys.exit("a traced worker wrote no snapshot, so those figures do not count")
    for column, name in enumerate(("resident, MiB", "exit, s")):
        medians = [statistics.median(row[column] for row in endings[v]) for v in VARIANTS]
        print(f"{name:14}" + "".join(f"{median:11.2f}{'':9}" for median in medians).rstrip())
    return None


if __name__ == "__main__":
    main()

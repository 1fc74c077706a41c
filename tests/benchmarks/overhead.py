"""What tracing costs a PyTorch program on a real GPU, as ratios within one run.

    overhead.py --build build

Keeps one worker process for each variant, and has them take turns at each load. That is repeated
with fresh workers, since two bare processes differ by more than the effects measured here. The
control is a second bare worker, and shows how much of that noise is left.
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
    "large step": (2, "ms"),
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
    # Where a worker runs matters too, so all get the same few cores.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-4:])
    for line in sys.stdin:
        load = line.strip()
        call, count = calls[load], LOADS[load][0]
        call()
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(count):
            call()
        torch.cuda.synchronize()
        print((time.perf_counter() - start) / count, flush=True)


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


def take_turns(workers, turns, seconds):
    for load in LOADS:
        for worker in workers.values():
            print(load, file=worker.stdin)
        for worker in workers.values():
            worker.stdout.readline()
    for _ in range(turns):
        for load in LOADS:
            for variant in random.sample(VARIANTS, len(VARIANTS)):
                print(load, file=workers[variant].stdin)
                seconds[load][variant].append(float(workers[variant].stdout.readline()))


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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default="build")
    parser.add_argument("--seconds", type=int, default=240, help="after which no round starts")
    parser.add_argument("--turns", type=int, default=6)
    parser.add_argument("--worker", choices=VARIANTS, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        return work(options.worker)

    library = options.build.resolve() / "src/libgpumemtrace.so"
    print_launches(options.build, library)
    seconds = {load: {variant: [] for variant in VARIANTS} for load in LOADS}
    endings = {variant: [] for variant in VARIANTS}
    deadline = time.monotonic() + options.seconds
    while time.monotonic() < deadline:
        with tempfile.TemporaryDirectory() as folder:
            workers = {v: start(v, library, folder) for v in VARIANTS}
            take_turns(workers, options.turns, seconds)
            for variant, worker in workers.items():
                endings[variant].append(finish(worker))
            if not list(Path(folder).glob("*exit.gmt.json")):
                sys.exit("the traced worker wrote no snapshot, so nothing was measured")

    print(f"{len(endings['bare'])} rounds of {options.turns} turns")
    print(f"{'median':14}" + "".join(f"{variant:>20}" for variant in VARIANTS))
    for load, (_, unit) in LOADS.items():
        scale = {"us": 1e6, "ms": 1e3}[unit]
        medians = [statistics.median(seconds[load][variant]) * scale for variant in VARIANTS]
        cells = (f"{median:11.2f} ({median / medians[0]:5.3f}x)" for median in medians)
        print(f"{load + ', ' + unit:14}" + "".join(cells))
    for column, name in enumerate(("resident, MiB", "exit, s")):
        medians = [statistics.median(row[column] for row in endings[v]) for v in VARIANTS]
        print(f"{name:14}" + "".join(f"{median:11.2f}{'':9}" for median in medians).rstrip())
    return None


if __name__ == "__main__":
    main()

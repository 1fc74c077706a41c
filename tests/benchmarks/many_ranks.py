"""What it costs to report on a large job, against one rank in the same run.

    many_ranks.py [--build build] [--ranks 1024] [--heavy | SNAPSHOT]

Copies one snapshot for each rank, as if eight ran on each host, and runs the command on the
folder. The default is that of a real training run with Transformers. --heavy makes one on the
simulator with many more sites and stacks. The target for 1,024 ranks is 10 s and 1 GiB.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SITE_PACKAGES = Path(__file__).resolve().parents[1] / "simulator" / "site-packages"
REAL = Path(__file__).resolve().parents[1] / "data" / "format-1" / "transformers_trainer.gmt.json"
RANKS_PER_HOST = 8
FINE, FAILING = 0, 23

# 500 sites that hold two tensors each, under stacks of 30 frames drawn from 1,400.
TRAINING = """\
import random, simtorch
random.seed(1)
layers = []
for number in range(1400):
    source = f"def forward_{number}(rest): return rest[0](rest[1:])"
    exec(compile(source, f"/opt/env/lib/python3.12/site-packages/torch/nn/m{number}.py", "exec"))
    layers.append(globals()[f"forward_{number}"])
def make(rest): return simtorch.zeros(1 << 18)
paths = [[*random.sample(layers, 29), make] for site in range(500)]
weights = [path[0](path[1:]) for path in paths for copy in range(2)]
for step in range(20000):
    simtorch.zeros(1 << 20).item()
"""


def simulate(build, folder):
    simulator = build / "tests" / "simulator"
    script = folder / "train.py"
    script.write_text(TRAINING)
    env = os.environ | {
        "LD_LIBRARY_PATH": str(simulator),
        "LD_PRELOAD": str(simulator / "libsimkernel.so"),
        "PYTHONPATH": str(SITE_PACKAGES),
    }
    run = [build / "src" / "gpumemtrace", "run", "--quiet", "--dir", folder / "sample", "--"]
    subprocess.run([*run, sys.executable, script], env=env, check=True)
    return next((folder / "sample").glob("*exit.gmt.json"))


def write_job(snapshot, folder, ranks):
    """Only the first line differs, which is where a snapshot says whose it is."""
    first_line, body = snapshot.read_bytes().split(b",\n", 1)
    header = json.loads(first_line + b"}")
    folder.mkdir()
    for rank in range(ranks):
        host = f"node{rank // RANKS_PER_HOST}"
        header["process"] |= {
            "rank": rank,
            "world_size": ranks,
            "pid": 1000 + rank % RANKS_PER_HOST,
            "host": host,
            "run": f"{host}-run",
            "job": "SLURM_JOB_ID=1:0",
        }
        text = json.dumps(header, separators=(",", ":"))[:-1].encode()
        (folder / f"rank{rank}.gmt.json").write_bytes(text + b",\n" + body)
    return folder


def measure(command, subcommand, folder, ranks):
    """Returns wall seconds, processor seconds and the peak of resident MiB."""
    start = time.perf_counter()
    with subprocess.Popen([command, subcommand, folder], stdout=subprocess.PIPE) as process:
        text = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    has_read_all = ranks == 1 or f"{ranks} processes" in text
    if os.waitstatus_to_exitcode(status) not in (FINE, FAILING) or not has_read_all:
        sys.exit(f"{subcommand} did not judge {ranks} ranks:\n{text}")
    return seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def describe(snapshot):
    parts = json.loads(snapshot.read_bytes())
    widths = {"sites": 1, "frames": 1, "stacks": 2, "buffers": 4}
    counts = [f"{len(parts.get(name, [])) // width:,} {name}" for name, width in widths.items()]
    return f"{snapshot.stat().st_size // 1024:,} KiB a rank: {', '.join(counts)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--heavy", action="store_true")
    parser.add_argument(
        "snapshot", nargs="?", type=Path, default=REAL, help="one that was taken at exit"
    )
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--ranks", type=int, default=1024)
    arguments = parser.parse_args()
    build = arguments.build.resolve()

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        snapshot = simulate(build, folder) if arguments.heavy else arguments.snapshot
        jobs = [
            (ranks, write_job(snapshot, folder / label, ranks))
            for label, ranks in (("one", 1), ("all", arguments.ranks))
        ]
        print(describe(snapshot))
        print(f"{'':8}{'ranks':>6}{'wall s':>9}{'CPU s':>9}{'peak MiB':>10}   against one rank")
        for subcommand in ("report", "check"):
            single = None
            for ranks, job in jobs:
                wall, cpu, mib = measure(build / "src" / "gpumemtrace", subcommand, job, ranks)
                row = f"{subcommand:8}{ranks:6}{wall:9.2f}{cpu:9.2f}{mib:10.0f}"
                if single:
                    row += f"   {wall / single[0]:.0f}x the time, {mib / single[1]:.1f}x the memory"
                print(row, flush=True)
                single = wall, mib


if __name__ == "__main__":
    main()

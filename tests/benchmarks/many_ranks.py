"""What it costs to report on a large job, against one rank in the same run.

    many_ranks.py [--build build] [--against BUILD] [--ranks 1024] [--distinct] [--heavy | SNAPSHOT]

Copies one snapshot for each rank, as if eight ran on each host, and runs the command on the
folder. The default is that of a real training run with Transformers. --heavy makes one on the
simulator with many more sites and stacks. Lists that ranks have in common are kept once, so
--distinct makes each of the large ones differ. --against takes turns with another build, which
makes its own heavy snapshot. Each figure is the best of three.
"""

import argparse
import json
import os
import re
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


def simulate(build, folder, traced_by=None, source=TRAINING):
    folder.mkdir()
    simulator = build / "tests" / "simulator"
    script = folder / "train.py"
    script.write_text(source)
    env = os.environ | {
        "LD_LIBRARY_PATH": str(simulator),
        "LD_PRELOAD": str(simulator / "libsimkernel.so"),
        "PYTHONPATH": str(SITE_PACKAGES),
    }
    run = [
        (traced_by or build) / "src" / "gpumemtrace",
        "run",
        "--quiet",
        "--dir",
        folder / "sample",
        "--",
    ]
    subprocess.run([*run, sys.executable, script], env=env, check=True)
    return next((folder / "sample").glob("*exit.gmt.json"))


def set_apart(body, rank):
    """Changes the first entry of each large list, and adds to the stacks."""
    for key in (b"sites", b"tensors", b"frames"):
        first = rb'("%s":\[\n[^\n]*?"(?:allocations|bytes|offset|line)":)\d+' % key
        body = re.sub(first, rb"\g<1>%d" % (rank + 1), body, count=1)
    body = re.sub(rb'("(?:buffers|segments)":\[)\d+', rb"\g<1>%d" % (512 * rank), body)
    return re.sub(rb'("stacks":\[[^]]*)', rb"\1,0,%d" % rank, body, count=1)


def write_job(snapshot, folder, ranks, distinct=False):
    """The first line is where a snapshot says whose it is."""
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
        own = set_apart(body, rank) if distinct else body
        (folder / f"rank{rank}.gmt.json").write_bytes(text + b",\n" + own)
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
    parser.add_argument("--against", type=Path)
    parser.add_argument("--distinct", action="store_true")
    arguments = parser.parse_args()
    build = arguments.build.resolve()

    builds = [build, *([arguments.against.resolve()] if arguments.against else [])]

    with tempfile.TemporaryDirectory() as name:
        jobs = []
        for number, each in enumerate(builds):
            folder = Path(name) / str(number)
            snapshot = simulate(build, folder, each) if arguments.heavy else arguments.snapshot
            print(f"{each}: {describe(snapshot)}")
            for ranks in (1, arguments.ranks):
                job = Path(name) / f"{number}-{ranks}"
                jobs.append((each, ranks, write_job(snapshot, job, ranks, arguments.distinct)))
        print(f"{'':8}{'ranks':>6}{'wall s':>9}{'CPU s':>9}{'peak MiB':>10}")
        for subcommand in ("report", "check"):
            turns = [
                [measure(by / "src" / "gpumemtrace", subcommand, job, n) for by, n, job in jobs]
                for _ in range(3)
            ]
            best = [[min(figures) for figures in zip(*tries)] for tries in zip(*turns)]
            for index, ((_, ranks, _), (wall, cpu, mib)) in enumerate(zip(jobs, best)):
                row = f"{subcommand:8}{ranks:6}{wall:9.2f}{cpu:9.2f}{mib:10.0f}"
                if index % 2:
                    unit, label = (best[0], "one rank") if index == 1 else (best[1], "this build")
                    ratios = (f"{figure / base:.1f}x" for figure, base in zip(best[index], unit))
                    row += f"   {', '.join(ratios)} of {label}"
                print(row, flush=True)


if __name__ == "__main__":
    main()

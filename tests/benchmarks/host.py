"""What the library costs on the host, as ratios within one run. It needs no GPU.

    host.py --build build

The figures for 8 threads need 9 idle cores.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path


def startup_ms(preloads):
    """The median time to run a program that does nothing, under each preload by turns."""
    times = [[] for _ in preloads]
    for _ in range(500):
        for preload, taken in zip(preloads, times):
            start = time.perf_counter()
            os.waitpid(os.posix_spawn("/bin/true", ["true"], {"LD_PRELOAD": str(preload)}), 0)
            taken.append((time.perf_counter() - start) * 1e3)
    return map(statistics.median, times)


def run_events(build, library, events):
    with tempfile.TemporaryDirectory() as folder:
        env = {"LD_PRELOAD": str(library), "GPUMEMTRACE_DIR": folder, "GPUMEMTRACE_QUIET": "1"}
        # A checkpoint's passing copy of the ledger would blur the readings of memory.
        env["GPUMEMTRACE_CHECKPOINT"] = "0"
        argv = [build / "tests/benchmarks/events", build / "src/gpumemtrace", str(events)]
        output = subprocess.check_output(argv, env=os.environ | env, text=True)
    return {name: float(value) for name, value in map(str.split, output.splitlines())}


def compare(name, value, base, unit):
    print(f"{name:58}{value:9.2f} {unit} against {base:7.2f}: {value / base:.3f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default="build")
    parser.add_argument("--events", type=int, default=100_000_000)
    options = parser.parse_args()
    build = options.build.resolve()
    library = build / "src/libgpumemtrace.so"

    preloads = [library, build / "tests/benchmarks/libempty.so"]
    compare("start-up, and an empty preload's", *startup_ms(preloads), "ms")
    got = run_events(build, library, options.events)
    compare("event at 1,000,000 live, and at 100,000", got["tenfold"], got["one"], "ns")
    compare("event with 8 threads, and with 1", got["eight"], got["one"], "ns")
    paced = got["eight_paced"], got["one_paced"]
    compare("each thread's own time for it, at torch's pace", *paced, "ns")
    compare("one reading of the clock, and one thread's event", got["clock"], paced[1], "ns")
    compare(
        "longest pause in a dump of 1,000,000, and one rehash", got["pause"], got["rehash"], "ms"
    )
    before, after = got["resident_before"] / 2**20, got["resident_after"] / 2**20
    compare(f"resident after {options.events:,} events, and before", after, before, "MiB")
    each = (got["resident_tenfold"] - got["resident_after"]) / 900_000
    print(f"{'bytes for each further live buffer':58}{each:9.2f}")


if __name__ == "__main__":
    main()

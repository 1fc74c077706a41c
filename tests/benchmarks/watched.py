"""What `gpumemtrace top` costs the process that it watches, on the simulator.

    watched.py [--build build] [--rounds 3] [--seconds 10] [--interval 1]

One process, with as many sites as a PyTorch training run, allocates without pause. Stretches with
and without a viewer alternate. The library's thread is to spend at most 1% of the time on it.
"""

import argparse
import os
import pty
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from many_ranks import SITE_PACKAGES, TRAINING

LOOP = """
import sys, time
for line in sys.stdin:
    steps, end = 0, time.monotonic() + float(line)
    while time.monotonic() < end:
        simtorch.zeros(1 << 20).item()
        steps += 1
    print(steps, flush=True)
"""


def service_seconds(pid):
    tasks = Path(f"/proc/{pid}/task").iterdir()
    ours = [task for task in tasks if (task / "comm").read_text() == "gpumemtrace\n"]
    return sum(int((task / "schedstat").read_text().split()[0]) for task in ours) / 1e9


def drain(terminal):
    with suppress(OSError):
        while os.read(terminal, 1 << 16):
            pass


@contextmanager
def viewer(build, pid, interval):
    terminal, other_end = pty.openpty()
    command = [build / "src/gpumemtrace", "top", "--interval", interval, str(pid)]
    with subprocess.Popen(command, stdin=other_end, stdout=other_end, env={"TERM": "xterm"}) as top:
        os.close(other_end)
        threading.Thread(target=drain, args=[terminal], daemon=True).start()
        yield
        top.terminate()


def stretch(program, seconds):
    """Steps a second, and the share of the time that the library's thread ran for."""
    before, start = service_seconds(program.pid), time.monotonic()
    print(seconds, file=program.stdin, flush=True)
    steps = int(program.stdout.readline())
    passed = time.monotonic() - start
    return steps / passed, (service_seconds(program.pid) - before) / passed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--interval", default="1")
    options = parser.parse_args()
    build = options.build.resolve()
    simulator = build / "tests/simulator"
    results = {False: [], True: []}
    with tempfile.TemporaryDirectory() as folder:
        env = {
            "LD_LIBRARY_PATH": str(simulator),
            "LD_PRELOAD": f"{build}/src/libgpumemtrace.so:{simulator}/libsimkernel.so",
            "PYTHONPATH": str(SITE_PACKAGES),
            "GPUMEMTRACE_DIR": folder,
            "GPUMEMTRACE_QUIET": "1",
            "GPUMEMTRACE_CHECKPOINT": "0",
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-c", TRAINING + LOOP], env=env, **pipes) as program:
            stretch(program, 0.1)
            for is_watched in [False, True] * options.rounds:
                with viewer(build, program.pid, options.interval) if is_watched else nullcontext():
                    results[is_watched].append(stretch(program, options.seconds))
    ratios = [watched[0] / alone[0] for alone, watched in zip(results[False], results[True])]
    print(
        f"steps a second, watched over unwatched: median {statistics.median(ratios):.3f},", end=" "
    )
    print(f"from {min(ratios):.3f} to {max(ratios):.3f}")
    for name, is_watched in [("unwatched", False), ("watched", True)]:
        share = statistics.mean(result[1] for result in results[is_watched])
        print(f"the library's thread, {name}: {share:.2%} of the time")


if __name__ == "__main__":
    main()

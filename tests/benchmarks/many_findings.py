"""How the time of `check` grows with the number of findings.

    many_findings.py [--build build]

Traces programs on the simulator in which 3,000 and 30,000 lines each leak, either all in one
function or each in its own, and checks them alone and against a baseline that has one line fewer.
The sizes take turns, and each figure is the least processor time of seven.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from many_ranks import FAILING, FINE, simulate

SIZES = (3_000, 30_000)

LEAKS = """\
import simtorch
kept = []
steps = []
for line in range({lines}):
    name = "step" if {one_function} else f"step_{{line}}"
    source = f"def {{name}}(): kept.append(simtorch.zeros(1 << 15))"
    exec(compile(source, "/home/user/model.py", "exec"))
    steps.append(globals()[name])
    steps[-1].__code__ = steps[-1].__code__.replace(co_firstlineno=line + 1)
for turn in range(12):
    for step in steps:
        step()
    simtorch.zeros(1).item()
"""


def cpu_seconds(command):
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        verdict = process.stdout.read().decode().splitlines()[-1]
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (FINE, FAILING):
        sys.exit(f"{command} gave no verdict")
    return usage.ru_utime + usage.ru_stime, verdict


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--build", type=Path, default=Path("build"))
    build = parser.parse_args().build.resolve()
    check = [build / "src" / "gpumemtrace", "check"]
    os.environ["GPUMEMTRACE_HOLDERS"] = "0"

    print(f"{'':32}{SIZES[0]:9,}{SIZES[1]:9,}")
    with tempfile.TemporaryDirectory() as name:
        for one_function in (True, False):
            runs = {
                lines: simulate(
                    build,
                    Path(name) / f"{lines}-{one_function}",
                    source=LEAKS.format(lines=lines, one_function=one_function),
                )
                for size in SIZES
                for lines in (size, size - 1)
            }
            for size in SIZES:
                if f"with {size} findings" not in (verdict := cpu_seconds([*check, runs[size]])[1]):
                    sys.exit(f"expected {size} findings: {verdict}")
            for has_baseline in (False, True):
                commands = [
                    [*check, *(["--baseline", runs[size - 1]] * has_baseline), runs[size]]
                    for size in SIZES
                ]
                turns = [[cpu_seconds(command)[0] for command in commands] for _ in range(7)]
                few, many = map(min, zip(*turns))
                label = "one function" if one_function else "many functions"
                label += ", with a baseline" * has_baseline
                print(f"{label:32}{few:9.3f}{many:9.3f}   {many / few:.1f}x", flush=True)


if __name__ == "__main__":
    main()

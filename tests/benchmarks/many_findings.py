"""How the time of `check` grows with the number of findings.

    many_findings.py [--build build] [--against BUILD]

Traces one leaking line on the simulator, and copies its site to 3,000 and to 30,000 lines, either
all in one function or each in its own. They are checked alone, and against a baseline in which
one line is missing. The sizes take turns, and each figure is the least
processor time of five. --against adds one try of another build.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from many_ranks import FAILING, simulate

SIZES = (3_000, 30_000)

LEAK = """\
import simtorch
kept = []
for step in range(50):
    simtorch.zeros(1 << 20).item()
    kept.append(simtorch.zeros(1 << 20))
"""


def multiply(sample, path, lines, one_function):
    snapshot = json.loads(sample.read_text())
    frames, stacks, sites = snapshot["frames"], snapshot["stacks"], snapshot["sites"]
    pile = max(snapshot["piles"], key=lambda each: sites[each["site"]].get("count", 0))
    leak = dict(sites[pile["site"]])
    for number, line in enumerate(lines):
        function = "step" if one_function else f"step_{line}"
        frames.append({"function": function, "file": "/home/user/model.py", "line": line})
        stacks += [len(frames) - 1, None]
        site = leak | {"stack": len(stacks) // 2 - 1}
        if number:
            snapshot["piles"].append(pile | {"site": len(sites)})
            sites.append(site)
        else:
            sites[pile["site"]] = site
    text = json.dumps(snapshot, separators=(",", ":"))
    path.write_text(text.replace('"ending":"exit",', '"ending":"exit",\n', 1))
    return path


def cpu_seconds(build, arguments):
    command = [build / "src" / "gpumemtrace", "check", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        verdict = process.stdout.read().decode().splitlines()[-1]
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) != FAILING:
        sys.exit(f"{command} did not fail: {verdict}")
    return usage.ru_utime + usage.ru_stime, verdict


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--against", type=Path)
    arguments = parser.parse_args()
    build = arguments.build.resolve()

    print(f"{'CPU s':32}{SIZES[0]:9,}{SIZES[1]:9,}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sample = simulate(build, folder / "one", source=LEAK)
        for one_function in (True, False):
            pairs = []
            for size in SIZES:
                now = multiply(sample, folder / f"{size}.json", range(1, size + 1), one_function)
                old = multiply(
                    sample, folder / f"{size}-old.json", range(2, size + 1), one_function
                )
                if f"with {size} findings" not in (verdict := cpu_seconds(build, [now])[1]):
                    sys.exit(f"expected {size} findings: {verdict}")
                pairs.append((now, old))
            for has_baseline in (False, True):
                commands = [[*(["--baseline", old] * has_baseline), now] for now, old in pairs]
                label = "one function" if one_function else "many functions"
                label += ", with a baseline" * has_baseline
                builds = [(build, label, 5), (arguments.against, "  the other build", 1)]
                for each, title, tries in filter(all, builds):
                    turns = [
                        [cpu_seconds(each, args)[0] for args in commands] for _ in range(tries)
                    ]
                    few, many = map(min, zip(*turns))
                    print(f"{title:32}{few:9.3f}{many:9.3f}   {many / few:.1f}x", flush=True)


if __name__ == "__main__":
    main()

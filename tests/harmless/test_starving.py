"""Each of the tracer's own requests for memory or a thread fails in turn."""

import itertools
import sys

import pytest
from comparing import HOSTS, SIMKERNEL
from harness import COMMAND

PYTHON = """
kept = []
for step in range(50):
    simtorch.zeros(MIB).item()
    kept.append(simtorch.zeros(MIB))
"""


def summary(process):
    totals = {name: value for name, value in process.device.items() if name.endswith("_bytes")}
    return totals, sorted(finding["kind"] for finding in process.findings())


@pytest.mark.parametrize("for_good", [False, True], ids=["once", "for-good"])
@pytest.mark.parametrize("program", ["native-alone", "python"])
def test_program_is_unharmed_and_a_gap_is_admitted(lab, program, for_good):
    argv = [HOSTS / "jobs", "do-everything"]
    if program == "python":
        argv = [sys.executable, "-S", lab.script(PYTHON)]
    env = {
        "LD_PRELOAD": f"{HOSTS / 'libgpumemtrace-frugal.so'}:{HOSTS / 'starver.so'}:{SIMKERNEL}",
        "STARVE_COUNT": "count",
        "STARVE_ON": for_good or None,
        # A checkpoint would take a varying share of the requests.
        "GPUMEMTRACE_CHECKPOINT": 0,
        "GPUMEMTRACE_COMMAND": "/nonexistent" if program == "native-alone" else COMMAND,
    }
    whole = lab.same(*argv)
    expected = summary(whole.process)

    for number in itertools.count(1):
        run = lab.run(*argv, env=env | {"STARVE_AT": number})
        if int.from_bytes((lab.folder / "count").read_bytes(), sys.byteorder) < number:
            break
        context = f"request {number}\n{run.stderr}"
        assert run.stdout == whole.stdout, context
        assert "gpumemtrace" in run.stderr, context
        if not run.snapshots("exit"):
            assert "no memory was left" in run.stderr, context
        elif not run.process["dropped"]:
            assert summary(run.process) == expected, context
    assert number > 30

"""The verdict on each case under growth/, and that following a leak's fix ends it."""

import sys

import pytest
from harness import MIB
from machine import HERE, require

PACKAGES = {
    "torch_patterns.py": ["torch"],
    "torch_libraries.py": ["torch"],
    "other_frameworks.py": ["cupy", "jax", "numba"],
}


def faults_of(process, expected):
    leaks = process.findings(kind="growing", fails=True)
    # The cases share a run, over which small leaks add up.
    is_small = leaks and sum(leak["bytes"] for leak in leaks) < MIB
    verdict = "no-leak" if is_small else process["verdict"]
    if verdict != expected["verdict"]:
        yield verdict, [f["summary"] for f in leaks + process["inconclusive"]]
    wanted = [*expected.get("words", {}).items(), *(("fix", f) for f in expected.get("fixes", []))]
    for field, words in wanted:
        if leaks and not any(words in (leak[field] or "") for leak in leaks):
            yield field, words, [leak[field] for leak in leaks]


@pytest.mark.parametrize("name", PACKAGES)
def test_cases(gpu, name):
    require(*PACKAGES[name])
    run = gpu.run(sys.executable, HERE / "growth" / name, env={"GPUMEMTRACE_QUIET": 1})
    cases = dict(run.facts)
    crashes = cases.pop("crashes")
    by_pid = {str(process["pid"]): process for process in run.processes}
    faults = [
        f"{expected['name']}, pid {pid}: {fault}"
        for pid, expected in cases.items()
        for fault in (faults_of(by_pid[pid], expected) if pid in by_pid else ["no snapshot"])
    ]
    assert cases
    assert not faults and not crashes, "\n".join([*faults, run.stderr[-3000:]])

"""CuPy's arrays are followed past its hooks, unless the program has one. Both must say the same."""

import pytest
from harness import MIB
from machine import PROGRAMS

HELD = {"rounded": 3 * (MIB + 512), "keyword": 2 * MIB, "numpy": 3 * MIB, "derived": 4 * MIB}
HELD |= dict.fromkeys(["empty", "freed", "passed", "inner"], 0)


@pytest.mark.parametrize("route", ["direct", "hooked"])
def test_blocks_and_failures(gpu, route):
    run = gpu.program(PROGRAMS / "cupy_routes.py", route)
    process, facts = run.process, run.facts
    assert "libgpumemtrace" in facts["dealloc_in"]
    assert {mark: process.bytes(at=mark, kind="tensor") for mark in HELD} == HELD
    assert process.pool("cupy")["live_bytes"] == facts["used"]
    assert bool(facts["counted"]) == (route == "hooked")

    refusals = [facts[name] for name in ("limited", "too_large", "negative", "forbidden")]
    assert refusals == ["OutOfMemoryError"] * 2 + ["OverflowError", "PermissionError"]
    failures = process.findings(kind="out-of-memory")
    assert sorted(failure["bytes"] for failure in failures) == [8 * MIB + 512, 1 << 42]

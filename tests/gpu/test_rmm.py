"""The report agrees, to the byte, with RMM's own figures."""

import re

import pytest
from harness import MIB, Process, only
from machine import PROGRAMS, require

POOLED = ["pool", "arena", "fixed", "binning", "nested", "adapted", "pool_on_async"]


def steps_of(run):
    """The process at each step, with RMM's figures, once it is checked against NVML."""
    steps = {}
    for step, fact in run.facts.items():
        process = Process(fact["traced"], run.marks)
        device = process.device
        assert (device["total_bytes"], device["unexplained_bytes"]) == (fact["nvml"], 0), step
        assert not [note for note in process["notes"] if "rmm" in note.lower()]
        steps[step] = process, fact["pools"]["rmm"]
    return steps


@pytest.mark.parametrize("resource", [*POOLED, "plain", "async"])
def test_blocks(gpu, resource):
    require("rmm", "pynvml")
    steps = steps_of(gpu.program(PROGRAMS / "rmm_figures.py", resource))
    assert list(steps) == ["filled", "threaded", "changed", "emptied"]
    for step, (process, (live, count, peak, held)) in steps.items():
        assert (process.device["live_bytes"], process.count(category="live")) == (live, count), step
        # RMM counts a block a moment after we do, so threads may give the two different peaks.
        assert step == "threaded" or process.device["peak_live_bytes"] == peak, step
        if resource in POOLED:
            pool = only([one for one in process.device["pools"] if one["kind"] == "arena"])
            assert (pool["live_bytes"], pool["reserved_bytes"]) == (live, held), step
    changed = steps["changed"][0]
    assert changed.bytes(at="made", category="live") == 256 + 77 * 1024
    assert changed.bytes(at="thread", category="live") == 4 * MIB
    assert changed.bytes(at="resized", category="live") == 2 * MIB


@pytest.mark.parametrize("resource", ["pool", "arena", "limiting"])
def test_failure_is_as_in_a_bare_run_and_raising_the_limit_ends_it(gpu, resource):
    program = PROGRAMS / "rmm_limits.py"
    run = gpu.program(program, resource, "64")
    assert "out_of_memory" in run.facts["error"]
    assert run.facts == gpu.program(program, resource, "64", library=None).facts
    finding = only(run.process.findings(at="asked", kind="out-of-memory"))
    assert (finding["bytes"], finding["at_failure"]["limit_bytes"]) == (24 * MIB, 64 * MIB)

    advice = only(finding["advice"])
    assert advice["action"] == "raise-limit"
    raised = gpu.program(program, resource, only(re.findall(r"(\d+) MiB", advice["text"])))
    assert (raised.facts["error"], raised.process.findings()) == (None, [])


def test_failure_that_spilling_overcomes_is_no_finding(gpu):
    run = gpu.program(PROGRAMS / "rmm_limits.py", "pool", "64", "spill")
    assert (run.facts["error"], run.process.findings()) == (None, [])
    assert run.process.device["live_bytes"] == 24 * MIB
    assert "was met when RMM was asked again" in run.stderr


@pytest.mark.parametrize("memory", ["pinned", "managed"])
def test_pool_of_other_memory_is_not_on_the_gpu(gpu, memory):
    run = gpu.program(PROGRAMS / "rmm_limits.py", memory, "64")
    assert "out_of_memory" in run.facts["error"]
    assert run.process.bytes(kind=memory) // MIB == 64  # RMM pads pinned memory to align it
    assert (run.process.device["live_bytes"], run.process.findings()) == (0, [])


@pytest.mark.parametrize("resource", ["pool", "plain"])
@pytest.mark.parametrize("client", ["cupy", "numba", "torch"])
def test_as_another_frameworks_allocator(gpu, client, resource):
    require("rmm", "pynvml", client)
    process, live = steps_of(gpu.program(PROGRAMS / "rmm_clients.py", client, resource))["made"]
    assert process.bytes(at=client, category="live") == 6 * MIB
    assert process.device["live_bytes"] == live

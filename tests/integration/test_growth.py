"""Verdicts on whole programs: what leaks, what holds it, and what only looks like a leak."""

import textwrap

import pytest
from harness import FAILING, FINE, MIB, only

LOOP = """
def loop():
    for step in range(60):
        result = simtorch.zeros(MIB // 4) * 2  # @result
        kept.append(result)
kept = []
"""

STARTS = {
    "directly": "loop()",
    "thread": "t = threading.Thread(target=loop); t.start(); t.join()",
    "forked": """
        import multiprocessing
        worker = multiprocessing.get_context("fork").Process(target=loop)
        worker.start()
        worker.join()
    """,
    "unittest": """
        import unittest
        class Case(unittest.TestCase):
            def test_loop(self): loop()
        unittest.main(exit=False)
    """,
}


@pytest.mark.parametrize("start", STARTS)
def test_leak_is_found_however_its_loop_is_started(lab, start):
    run = lab.python(LOOP + textwrap.dedent(STARTS[start]))
    finding = only(run.process.findings())
    assert finding == only(run.process.findings(at="result", kind="growing", fails=True))
    assert finding["bytes"] == 60 * MIB
    assert finding["held_by"].startswith("__main__.kept[")
    assert finding["bytes_per_second"] is None or finding["seconds_to_full"] > 0
    lab.command("check", run.folder, status=FAILING)


def test_holder_is_named_in_every_python(lab, python):
    run = lab.python(LOOP + "loop()", python=python)
    assert "held by    __main__.kept[59]" in run.stderr


def test_leak_that_is_gone_at_exit(lab):
    run = lab.python(LOOP + "loop(); kept.clear()")
    assert only(run.process.findings(at="result", fails=True))["held_by"] is None
    assert run.process.device["live_bytes"] == 0


def test_streams_grow_with_no_allocation(lab):
    run = lab.python("""
        cu = simgpu.Driver()
        cu.use()
        for request in range(200):
            cu.call("cuStreamSynchronize", cu.get("cuStreamCreate", 0))  # @stream
    """)
    assert "destroy each stream" in only(run.process.findings(at="stream", fails=True))["fix"]


def test_garbage_collected_in_bursts(lab):
    run = lab.python("""
        import gc
        gc.disable()
        for step in range(100):
            cycle = [simtorch.zeros(MIB)]  # @made
            cycle.append(cycle)
            del cycle
            if step % 25 == 24:
                gc.collect()
    """)
    finding = only(run.process.findings())
    assert finding == only(run.process.findings(at="made", kind="gc-lag", fails=False))
    assert finding["bytes"] == 100 * MIB


HEALTHY = {
    "model building": """
        class Layer:
            def __init__(self): self.weight = simtorch.zeros(MIB) * 2
        layers = [Layer() for _ in range(100)]
    """,
    "ring buffer": """
        import collections
        ring = collections.deque(maxlen=50)
        for step in range(200):
            ring.append(simtorch.zeros(MIB) * 2)
    """,
    "results dropped each epoch": """
        for epoch in range(4):
            results = []
            for step in range(40):
                results.append(simtorch.zeros(MIB) * 2)
    """,
    "data loaded up front": """
        data = [simtorch.zeros(MIB) * 2 for _ in range(100)]
        for batch in data:
            (batch * 2).sum().item()
    """,
}


@pytest.mark.parametrize("program", HEALTHY)
def test_healthy_program_passes(lab, program):
    run = lab.python(HEALTHY[program])
    assert run.exact().findings() == []
    assert "No leak." in run.stderr
    lab.command("check", run.folder, status=FINE)

"""Verdicts on whole programs: what leaks, what holds it, and what only looks like a leak."""

import signal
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
    assert (finding["bytes"], finding["count"]) == (60 * MIB, 60)
    assert finding["evidence"] == "60 tensors from 60 different passes, none used again"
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


def test_no_holder_is_admitted_and_no_copy_offered(lab):
    run = lab.python("""
        for step in range(60):
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(simtorch.zeros(MIB)))
    """)
    assert "no holder was found" in run.stderr
    assert ".cpu()" not in run.stderr


TERMINATIONS = {
    "by itself": "os.kill(os.getpid(), signal.SIGTERM)",
    "while it computes": "terminate_soon()\nwhile True: pass",
    "while it waits": "terminate_soon()\ntime.sleep(60)",
    "while a thread works": "threading.Thread(target=spin).start(); terminate_soon(); spin()",
}
TERMINATE = """
def terminate_soon():
    import subprocess
    subprocess.Popen(["sh", "-c", f"sleep 0.1; kill {os.getpid()}"])
def spin():
    while True: [[] for _ in range(9)]
loop()
"""


@pytest.mark.parametrize("way", TERMINATIONS)
def test_holder_is_named_on_sigterm(lab, python, way):
    source = LOOP + TERMINATE + TERMINATIONS[way] + "\nprint('ran on', flush=True)"
    run = lab.python(source, python=python, status=-signal.SIGTERM)
    assert (run.stdout, run.process["ending"]) == ("", "SIGTERM")
    assert only(run.process.findings(at="result"))["held_by"] == "__main__.kept[59]"


def test_sigterm_does_not_wait_for_a_call_that_keeps_the_gil(lab):
    source = LOOP + TERMINATE + "terminate_soon(); sum(range(10**15))"
    run = lab.python(source, status=-signal.SIGTERM)
    assert only(run.process.findings(at="result"))["held_by"] is None


def test_rate_counts_the_reserve_that_a_leak_strands(lab):
    run = lab.python("""
        kept = []
        for step in range(40):
            simtorch.empty(4 * MIB + step * MIB // 2)
            kept.append(simtorch.zeros(MIB // 2))
            pad = simtorch.empty(simtorch.memory_reserved() // 400)
            time.sleep(0.002)
    """)
    finding = only(run.process.findings(kind="growing"))
    device = run.process.device
    room = device["capacity_bytes"] - device["total_bytes"]
    room += run.process.pool("torch")["releasable_bytes"]
    assert finding["seconds_to_full"] * finding["bytes_per_second"] == pytest.approx(room, 0.01)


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

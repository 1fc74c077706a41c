"""Where the kernel driver cannot be observed, totals are estimates and the report says so."""

import pytest
from harness import BARE_CONTEXT_BYTES, MIB

WORK = """
    cu = simgpu.Driver()
    cu.use()  # @context
    cu.alloc(64 * MIB)  # @buffer
    cu.get("cuMemAllocAsync", MIB, 0)
    x = simtorch.empty(MIB)
"""
LIVE_BYTES = (64 + 1 + 4) * MIB
TOTAL_BYTES = BARE_CONTEXT_BYTES + (64 + 32 + 20) * MIB

# What the simulated GPU uses with no process on it.
IDLE_BYTES = 9 * MIB


def test_exact_total_is_not_called_an_estimate(lab):
    run = lab.python(WORK, env={"SIMGPU_NVML": "broken", "SIMGPU_NEIGHBOURS": "4000000:1000"})
    assert run.exact().device["total_bytes"] == TOTAL_BYTES
    assert "estimate" not in run.stderr


@pytest.mark.parametrize(
    "options",
    [
        {"kernel": False},
        {"kernel": False, "env": {"SIMGPU_NEIGHBOURS": "4000000:1000"}},
        {"env": {"SIMGPU_REQUESTS": "unknown"}},
        {"env": {"GPUMEMTRACE_SOURCE": "nvml"}},
    ],
    ids=["no-requests", "neighbours", "unknown-layout", "chosen"],
)
def test_nvml(lab, options):
    run = lab.python(WORK, **options)
    process = run.exact()
    assert (process.device["source"], process.device["live_bytes"]) == ("nvml", LIVE_BYTES)
    assert process.bytes(at="context", kind="context") == BARE_CONTEXT_BYTES
    assert "NVML" in run.stderr
    assert "estimate" in run.stderr


def test_unknown_layout_is_admitted(lab):
    assert "layout" in lab.python(WORK, env={"SIMGPU_REQUESTS": "unknown"}).stderr


def test_what_only_nvml_sees_is_unexplained(lab):
    run = lab.python(WORK + "    cu.launch(cu.kernel('deep', stack=16384))", kernel=False)
    device = run.process.device
    assert device["total_bytes"] == run.facts["nvml"][device["uuid"]]
    assert device["unexplained_bytes"] == 3962 * MIB
    assert "unexplained" in run.stderr


@pytest.mark.parametrize("nvml", ["container", "broken"])
def test_free_memory(lab, nvml):
    run = lab.python(WORK, kernel=False, env={"SIMGPU_NVML": nvml})
    device = run.process.device
    assert (device["source"], device["live_bytes"]) == ("free-memory", LIVE_BYTES)
    assert device["total_bytes"] == run.facts["nvml"][device["uuid"]] + IDLE_BYTES
    assert "free" in run.stderr
    assert "estimate" in run.stderr


def test_free_memory_measures_a_second_context_exactly(lab):
    run = lab.python(
        WORK + "    cu.get('cuCtxCreate_v2', 0, 0)  # @second",
        kernel=False,
        env={"SIMGPU_NVML": "container", "SIMGPU_NEIGHBOURS": "4000000:1000"},
    )
    assert run.process.bytes(at="second", kind="context") == BARE_CONTEXT_BYTES


def test_calls_alone(lab):
    device = lab.python(WORK, env={"GPUMEMTRACE_SOURCE": "calls"}).process.device
    assert (device["source"], device["live_bytes"]) == ("calls", LIVE_BYTES)
    assert device["total_bytes"] == TOTAL_BYTES - BARE_CONTEXT_BYTES


def test_estimate_goes_with_its_context(lab):
    run = lab.python(
        WORK + "    cu.call('cuCtxDestroy_v2', cu.get('cuCtxCreate_v2', 0, 0))", kernel=False
    )
    assert run.exact().device["context_bytes"] == BARE_CONTEXT_BYTES

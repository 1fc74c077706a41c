"""Each piece of advice for running out of memory is followed, and does what it says."""

import os
import re

import pytest
from advice import LIMIT_MIB, PLAIN_CASES, arguments, follow
from harness import MIB
from machine import PROGRAMS, require

CASES = PLAIN_CASES | {
    "forgotten_copy": ("free-idle", "kept['backup']"),
    "holes": ("expandable-segments", "stranded"),
    "lora_under_trainer": ("checkpoint-activations", "LlamaMLP"),
    "large_vocabulary": ("smaller-batch", "instead of 16"),
    "evaluation_under_trainer": ("move-results", "eval_accumulation_steps"),
    "long_generation": ("smaller-batch", "key-value cache"),
    "under_lightning": ("smaller-batch", "accumulate_grad_batches"),
}
ARRAY_CASES = {
    "jax_step": ("smaller-batch", "XLA_PYTHON_CLIENT_MEM_FRACTION"),
    "jax_results": ("move-results", "jax.device_get()"),
    "cupy_results": ("move-results", "set_limit()"),
}


def follow_on_gpu(gpu, program, case, expected):
    def run_case(change, env):
        return gpu.program(PROGRAMS / program, *arguments(case, change), env=env)

    failed = follow(run_case, *expected)
    limit = failed.process.findings(kind="out-of-memory")[0]["at_failure"]["limit_bytes"]
    assert limit == pytest.approx(LIMIT_MIB * MIB, rel=0.02)
    return failed


@pytest.mark.parametrize("case", CASES)
def test_torch(gpu, case):
    require("transformers", "peft", "lightning")
    failed = follow_on_gpu(gpu, "out_of_memory.py", case, CASES[case])
    assert "set_per_process_memory_fraction" in failed.stderr


@pytest.mark.parametrize("case", ARRAY_CASES)
def test_arrays(gpu, case):
    require(case.partition("_")[0])
    follow_on_gpu(gpu, "out_of_memory_arrays.py", case, ARRAY_CASES[case])


@pytest.mark.skipif("PYTEST_XDIST_WORKER" in os.environ, reason="it needs the whole GPU")
@pytest.mark.parametrize("rival", ["process", "jax"])
def test_what_else_holds_the_gpu(gpu, rival):
    require("jax")
    env = {"XLA_PYTHON_CLIENT_MEM_FRACTION": "0.75"}
    crowded = gpu.program(PROGRAMS / "crowded.py", rival, env=env)
    first = crowded.process.findings(kind="out-of-memory")[0]["advice"][0]
    assert (first["action"], first["enough"]) == ("other-process", True), crowded.stderr
    assert first["saves_bytes"] == pytest.approx(
        0.75 * crowded.process.device["capacity_bytes"], rel=0.1
    )
    env |= dict(re.findall(r"(XLA_\w+)=(\w+)", first["text"]))
    way = "jax" if rival == "jax" else "alone"
    assert gpu.program(PROGRAMS / "crowded.py", way, env=env).facts["fits"]


def test_a_leak_that_ends_in_a_failure_gets_the_same_fix(gpu):
    program, env = PROGRAMS / "out_of_memory.py", {"LIMIT_MIB": LIMIT_MIB}
    process = gpu.program(program, "summed_validation_loss", env=env).process
    assert "torch.no_grad()" in process.findings(kind="growing")[0]["fix"]

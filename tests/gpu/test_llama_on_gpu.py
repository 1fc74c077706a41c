"""llama.cpp, if a build for CUDA is on the PATH."""

import os
import shutil

import pytest
from harness import MIB
from llama import LAYERS, PROGRAM, Llama, check_longer_prompts, check_roles, follow_advice


@pytest.fixture
def llama(gpu):
    if not shutil.which(PROGRAM):
        pytest.skip("llama.cpp is not installed")
    return Llama(gpu, PROGRAM)


def test_roles_equal_its_own_figures(llama):
    check_roles(llama)


def test_longer_prompts_are_no_leak(llama):
    check_longer_prompts(llama)


@pytest.mark.skipif("PYTEST_XDIST_WORKER" in os.environ, reason="it needs the whole GPU")
def test_a_context_that_is_too_long(llama):
    capacity_mib = llama.run({"--ctx-size": 256}).process.device["capacity_bytes"] // MIB
    settings = {"--ctx-size": capacity_mib * 3 // 2, "--n-gpu-layers": LAYERS + 1}
    # The host may have no room for the layers that the second piece gives it.
    expected = ["--ctx-size", "--n-gpu-layers"]
    follow_advice(llama, settings, "for the key-value cache", expected, most=1)

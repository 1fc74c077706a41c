"""The real llama.cpp, built for CUDA, on the simulator."""

import pytest
from harness import HERE, SIMULATOR
from llama import LAYERS, PROGRAM, Llama, check_longer_prompts, check_roles, follow_advice

INSTALLED = HERE.parents[1] / ".deps" / "llama" / "bin" / PROGRAM
ALL_LAYERS = {"--n-gpu-layers": LAYERS + 1}


@pytest.fixture
def llama(lab):
    if not INSTALLED.exists():
        pytest.skip("llama.cpp is not installed")
    return Llama(lab, INSTALLED, {"LD_LIBRARY_PATH": f"{SIMULATOR}/compiled:{SIMULATOR}"})


def test_roles_equal_its_own_figures(llama):
    check_roles(llama)


def test_longer_prompts_are_no_leak(llama):
    check_longer_prompts(llama)


def test_a_context_that_is_too_long(llama):
    settings = ALL_LAYERS | {"--ctx-size": 8192}
    expected = ["--ctx-size", "--n-gpu-layers"]
    follow_advice(
        llama, settings, "for the key-value cache", expected, {"SIMGPU_CAPACITY_MIB": 8192}
    )


def test_a_model_that_is_too_large(llama):
    settings = ALL_LAYERS | {"--ctx-size": 256}
    follow_advice(
        llama, settings, "for a model's weights", ["--n-gpu-layers"], {"SIMGPU_CAPACITY_MIB": 2048}
    )


def test_a_compute_buffer_that_is_too_large(llama):
    settings = ALL_LAYERS | {"--ctx-size": 4096, "--ubatch-size": 4096, "--flash-attn": "off"}
    expected = ["--ubatch-size", "--ctx-size", "--n-gpu-layers"]
    follow_advice(
        llama, settings, "for ggml's compute buffer", expected, {"SIMGPU_CAPACITY_MIB": 10240}
    )

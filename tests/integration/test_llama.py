"""The real llama.cpp, built for CUDA, on the simulator."""

import subprocess

import pytest
from harness import HERE, SIMULATOR, only
from llama import LAYERS, PROGRAM, Llama, check_longer_prompts, check_roles, follow_advice

INSTALLED = HERE.parents[1] / ".deps" / "llama" / "bin" / PROGRAM
ALL_LAYERS = {"--n-gpu-layers": LAYERS + 1}

FORGETS_CONTEXTS = """
#include <llama.h>
int main(void)
{
    void *model = llama_model_load_from_file("model.gguf", llama_model_default_params());
    struct llama_context_params params = llama_context_default_params();
    params.n_ctx = params.n_batch = params.n_ubatch = 4096;
    params.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
    for (int i = 0; i < 3; i++)
        llama_init_from_model(model, params);
    llama_model_free(model);
}
"""


@pytest.fixture
def llama(lab):
    if not INSTALLED.exists():
        pytest.skip("llama.cpp is not installed")
    return Llama(lab, INSTALLED, {"LD_LIBRARY_PATH": f"{SIMULATOR}/compiled:{SIMULATOR}"})


def test_roles_equal_its_own_figures(llama):
    check_roles(llama)


def test_longer_prompts_are_no_leak(llama):
    check_longer_prompts(llama)


def test_contexts_that_are_never_freed(llama, lab):
    root = INSTALLED.parents[1]
    (lab.folder / "user.c").write_text(FORGETS_CONTEXTS)
    build = ["cc", "-g", "user.c", f"-I{root}/include", f"-L{root}/lib", "-lllama"]
    build += [f"-Wl,-rpath,{root}/lib,--allow-shlib-undefined"]
    subprocess.run(build, cwd=lab.folder, check=True)
    run = lab.run("./a.out", env=llama.env)
    finding = only(run.process.findings(kind="unfreed"))
    assert finding["bytes"] == run.process.bytes(kind="buffer") + run.process.bytes(kind="pinned")
    # The compute buffers are the largest, but the key-value caches are nearly half of it.
    assert run.process.bytes(role="workspace") > run.process.bytes(role="kv-cache")
    words = " ".join(run.stderr.split())
    assert "LEAK user.c:10 in main allocated" in words
    assert f"in {finding['count']} buffers that nothing freed" in words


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

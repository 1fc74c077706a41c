"""Programs that check themselves, and must print the same bare and traced."""

import pytest
from machine import HERE

FOLDER = HERE / "harmless"
CASES = [
    ("stream_capture.cu", {}),
    ("stream_capture.cu", {"GPUMEMTRACE_SOURCE": "nvml"}),
    ("stream_capture.cu", {"GPUMEMTRACE_SOURCE": "free-memory"}),
    ("graph_capture.py", {}),
    ("graph_capture.py", {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}),
    ("compiled_steps.py", {}),
    ("beside_profilers.py", {}),
    ("lightning_requeue.py", {}),
]


@pytest.mark.parametrize(("name", "env"), CASES, ids=str)
def test_same_as_bare(gpu, monkeypatch, name, env):
    monkeypatch.syspath_prepend(FOLDER)
    argv = gpu.argv(FOLDER / name)
    bare, traced = gpu.run(*argv, env=env, library=None), gpu.run(*argv, env=env)
    assert bare.stdout
    assert traced.stdout == bare.stdout
    assert traced.snapshots("signal")
    assert traced.snapshots("exit")

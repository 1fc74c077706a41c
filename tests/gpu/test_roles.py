"""Roles, on real models that are trained in the usual ways."""

import functools
import re

import pytest
from harness import MIB
from machine import PROGRAMS, require
from roles import check_against_memtracker, check_way, roles

WAYS = "local killed autocast checkpoint compile ddp fsdp fully_shard lightning".split()


@pytest.fixture
def train(gpu):
    require("transformers", "peft", "lightning")
    env = {"TORCHINDUCTOR_COMPILE_THREADS": 1, "GPUMEMTRACE_CHECKPOINT": 1}
    return functools.partial(gpu.program, PROGRAMS / "training.py", env=env)


@pytest.mark.parametrize("model", ["transformer", "convolutional", "lora"])
def test_agrees_with_memtracker(train, model):
    check_against_memtracker(train, model)


@pytest.mark.parametrize("way", WAYS)
def test_each_way_of_training(train, way):
    check_way(train, way)


def test_pinned_memory_in_use_and_held(gpu):
    run = gpu.program(PROGRAMS / "pinned.py")
    assert run.facts["emptied"] == 64 * MIB
    assert run.process.bytes(at="kept", kind="pinned") == 64 * MIB
    assert "33 MiB is in tensors that were found. PyTorch rounds" in " ".join(run.stderr.split())


def test_libtorch_without_python(gpu):
    run = gpu.run(gpu.compile_with_libtorch(PROGRAMS / "libtorch_training.cc"))
    now, weights = roles(run.process, "bytes"), run.facts["weights"]
    expected = {"weights": weights, "gradients": weights, "optimizer": 2 * weights}
    assert {role: now[role] for role in expected} == pytest.approx(expected, rel=0.04), run.stderr
    assert roles(run.process, "peak_bytes")["activations"] > weights, run.stderr


def test_a_flax_model_that_is_gone(gpu):
    run = gpu.program(PROGRAMS / "flax_training.py", "linen", "local")
    peak = roles(run.process, "peak_bytes")
    # A step holds the old state and the new, and the program the first weights as well.
    assert peak["weights"] == pytest.approx(3 * run.facts["weights"], rel=0.02), run.stderr
    assert peak["optimizer"] == pytest.approx(4 * run.facts["weights"], rel=0.02), run.stderr


@pytest.mark.parametrize("api", ["linen", "nnx"])
def test_flax_and_optax(gpu, api):
    run = gpu.program(PROGRAMS / "flax_training.py", api)
    now, weights = roles(run.process, "bytes"), run.facts["weights"]
    assert now["weights"] == pytest.approx(weights, rel=0.01), run.stderr
    assert now["optimizer"] == pytest.approx(2 * weights, rel=0.01), run.stderr
    assert roles(run.process, "peak_bytes")["temporaries"] > weights
    assert {"shape": [1024, 1024], "dtype": "float32"}.items() <= run.process["tensors"][0].items()


def test_each_workspace_goes_with_the_setting_that_is_named(gpu):
    def peak_rows(*arguments, **env):
        run = gpu.program(PROGRAMS / "workspaces.py", *arguments, env=env)
        report = gpu.command("report", "--all", run.folder, env={"COLUMNS": 500}).stdout
        return report.partition("\npeak ")[2]

    rows = peak_rows("benchmark")
    assert "set by torch.backends.cudnn.benchmark" in rows
    assert re.search(r"32 MiB +cuBLAS workspace.*set by CUBLAS_WORKSPACE_CONFIG", rows), rows
    rows = peak_rows()
    assert "search for algorithms" not in rows
    assert re.search(r"MiB +cuDNN workspace.*set by torch.backends.cudnn.enabled", rows), rows
    rows = peak_rows("disabled", CUBLAS_WORKSPACE_CONFIG=":16:8")
    assert not re.search(r"\d\d MiB +cu(BLAS|DNN) workspace", rows), rows

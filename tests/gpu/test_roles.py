"""Roles, on real models that are trained in the usual ways."""

import functools

import pytest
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


@pytest.mark.parametrize("api", ["linen", "nnx"])
def test_flax_and_optax(gpu, api):
    run = gpu.program(PROGRAMS / "flax_training.py", api)
    now, weights = roles(run.process, "bytes"), run.facts["weights"]
    assert now["weights"] == pytest.approx(weights, rel=0.01), run.stderr
    assert now["optimizer"] == pytest.approx(2 * weights, rel=0.01), run.stderr
    assert roles(run.process, "peak_bytes")["temporaries"] > weights
    assert {"shape": [1024, 1024], "dtype": "float32"}.items() <= run.process["tensors"][0].items()

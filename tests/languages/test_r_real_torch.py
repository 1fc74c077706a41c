"""The real R package torch with its CPU build of libtorch, whose tensors pass for a GPU's."""

import os
import re

import pytest
import r_torch
from harness import MIB, SIMULATOR, Lab


class Host(Lab):
    timeout_s = 300

    def environment(self, library, kernel, old_driver):
        preloads = [library, SIMULATOR / "libc10_cuda_on_host.so"] if library else []
        return os.environ | {
            "LD_PRELOAD": ":".join(map(str, preloads)),
            "CUDA_VISIBLE_DEVICES": "",
            "OMP_NUM_THREADS": "1",
        }


@pytest.fixture(scope="module")
def rscript():
    return r_torch.find_rscript()


@pytest.fixture
def program(tmp_path, rscript):
    return r_torch.runner(Host(tmp_path), rscript, "cpu")


def test_a_tensor_is_garbage_after_rm_and_gone_after_gc(program):
    process = program("removed", "uncollected").process
    assert r_torch.garbage_bytes(process, "made") == pytest.approx(400 * MIB, rel=0.001)
    assert program("removed").process.device["live_bytes"] == 0


def test_everything_is_listed_by_name(program):
    r_torch.check_names(program)


@pytest.mark.parametrize("way", ["plain", "ignite"])
def test_training(program, way):
    r_torch.check_training(program, way)


def test_the_peak_of_a_step_has_activations(program):
    r_torch.check_activations(program)


def test_training_gives_what_it_does_bare(program):
    r_torch.check_same_as_bare(program)


@pytest.mark.parametrize("way", r_torch.LEAKS)
def test_a_leak_has_its_holder(program, way):
    """No kernel is launched here, so a loop has no passes to give a verdict on."""
    r_torch.check_holder_of_leak(program, way)


@pytest.mark.parametrize("way", r_torch.FIXES_OF_LEAKS)
def test_the_fix_lets_the_tensors_go(program, way):
    r_torch.check_fix_of_leak(program, way)


def test_temporaries_are_garbage_and_each_fix_works(program):
    r_torch.check_garbage(program, r_torch.FIXES_OF_GARBAGE)


def test_a_smaller_batch_fits(program):
    limit = {"SIMTORCH_LIMIT_MIB": 64}
    failed = program("batch", "1", env=limit, status=1).process
    advice = failed.findings(kind="out-of-memory")[0]["advice"][0]
    divisor = re.match(r"dividing the batch by (\d+)", advice["text"])[1]
    followed = program("batch", divisor, env=limit).process
    saved_bytes = failed.device["peak_live_bytes"] - followed.device["peak_live_bytes"]
    assert followed.findings(kind="out-of-memory") == []
    assert advice["saves_bytes"] == pytest.approx(saved_bytes, rel=0.25)


def test_graphs_that_fill_the_gpu_need_with_no_grad(program):
    limit = {"SIMTORCH_LIMIT_MIB": 100}
    failed = program("evaluation", env=limit, status=1).process
    advice = failed.findings(kind="out-of-memory")[0]["advice"][0]
    assert "running it under with_no_grad()" in advice["text"]
    followed = program("evaluation", "no_grad", env=limit).process
    saved_bytes = failed.device["peak_live_bytes"] - followed.device["peak_live_bytes"]
    assert followed.findings(kind="out-of-memory") == []
    assert advice["saves_bytes"] == pytest.approx(saved_bytes, rel=0.25)


def test_results_that_fill_the_gpu_need_as_array(program):
    limit = {"SIMTORCH_LIMIT_MIB": 24}
    failed = program("results", env=limit, status=1).process
    advice = failed.findings(kind="out-of-memory")[0]["advice"][0]
    assert "keeping as.array() of what results.R:5 makes (held by results[[" in advice["text"]
    followed = program("results", "array", env=limit).process
    saved_bytes = failed.device["peak_live_bytes"] - followed.device["peak_live_bytes"]
    assert followed.findings(kind="out-of-memory") == []
    assert advice["saves_bytes"] == pytest.approx(saved_bytes, rel=0.25)

"""The real R package torch, against cuda_memory_stats()."""

import pytest
import r_torch
from harness import MIB
from r_torch import at_exit, dumped, opening


@pytest.fixture(scope="module")
def rscript():
    return r_torch.find_rscript("torch::cuda_is_available()")


@pytest.fixture
def program(gpu, request):
    return r_torch.runner(gpu, request.getfixturevalue("rscript"), "cuda")


def test_what_is_left_after_rm_and_gc_is_context_and_reserve(program):
    run = program("removed")
    device = at_exit(run).device
    assert device["live_bytes"] == 0
    assert device["total_bytes"] == device["context_bytes"] + run.facts["reserved"]
    assert opening(run).startswith("No leak.")
    assert "none is your data, which has all been freed" in opening(run)
    assert "is what CUDA itself takes" in opening(run)
    assert "402 MiB is empty: an allocator keeps it to reuse" in opening(run)

    assert "cuda_empty_cache() would give 402 MiB back" in run.stderr
    emptied = program("removed", "emptied").process.device
    assert device["total_bytes"] - emptied["total_bytes"] == 402 * MIB


def test_after_rm_alone_it_is_garbage(program):
    run = program("removed", "uncollected")
    assert "none is your data. 400 MiB is garbage" in opening(run)
    assert "gc() would free 400 MiB" in run.stderr


def test_everything_is_listed_by_name(program):
    r_torch.check_names(program)


@pytest.mark.parametrize("way", ["plain", "ignite"])
def test_training(program, way):
    run = r_torch.check_training(program, way)
    assert at_exit(run).device["peak_live_bytes"] == run.facts["peak"]


def test_the_peak_of_a_step_has_activations(program):
    r_torch.check_activations(program)


def test_training_gives_what_it_does_bare(program):
    r_torch.check_same_as_bare(program)


def test_training_that_collects_inside_the_allocator(program):
    """In a backward pass, R's finalizers then send their frees to the thread that is allocating."""
    r_torch.check_training(program, "option")


@pytest.mark.parametrize("way", r_torch.LEAKS)
def test_a_leak(program, way):
    run = r_torch.check_holder_of_leak(program, way)
    for process in (dumped(run), at_exit(run)):
        leak = max(process.findings(way, kind="growing"), key=lambda finding: finding["bytes"])
        assert leak["bytes"] == pytest.approx(r_torch.PASSES * r_torch.TENSOR_BYTES, rel=0.05)
        assert leak["held_by"] == r_torch.LEAKS[way]
        assert "keep x$item() or as.array(x) instead of the tensor, or limit" in leak["fix"]
    assert opening(run).startswith("Leak.")


@pytest.mark.parametrize("way", r_torch.FIXES_OF_LEAKS)
def test_the_fix_ends_the_leak(program, way):
    run = r_torch.check_fix_of_leak(program, way)
    assert dumped(run)["verdict"] == at_exit(run)["verdict"] == "no-leak"


def test_temporaries_are_garbage_and_each_fix_works(program):
    option = {"option": "options(torch.cuda_allocator_reserved_rate = 0) before library(torch)"}
    r_torch.check_garbage(program, r_torch.FIXES_OF_GARBAGE | option)

"""The libtorch adapter, on the stand-in."""

import pytest
from harness import CONTEXT_BYTES, MIB, functions, only, places

BACKENDS = {
    "native": "",
    "expandable": "expandable_segments:True",
    "async": "backend:cudaMallocAsync",
}


@pytest.fixture(params=BACKENDS)
def backend(request):
    return {"PYTORCH_CUDA_ALLOC_CONF": BACKENDS[request.param]}


def test_small_tensor_costs_520_mib(lab):
    run = lab.python("x = simtorch.empty(2, 2)  # @made")
    process = run.exact()
    assert process.device["total_bytes"] == 520 * MIB
    assert process.bytes(at="made", kind="tensor") == process.device["live_bytes"] == 512
    assert process.findings() == []
    for words in ("No leak", "520 MiB", "nvidia-smi", run.where("made")):
        assert words in run.stderr
    assert "simtorch" not in run.stderr


def test_tensors_and_reserve_match_the_allocators_own_figures(lab, backend):
    run = lab.python(
        """
        first = simtorch.empty(MIB)
        weights = [simtorch.zeros(MIB // 2) for _ in range(3)]  # @weights
        bias = simtorch.zeros(100)  # @bias
        simtorch.zeros(25 * MIB)  # @dropped
        del first
        fact("allocated", simtorch.memory_allocated())
        fact("reserved", simtorch.memory_reserved())
        """,
        env=backend,
    )
    process = run.exact()
    pool = process.pool("torch")
    assert pool["live_bytes"] == process.bytes(kind="tensor") == run.facts["allocated"]
    assert pool["reserved_bytes"] == run.facts["reserved"]
    assert process.bytes(at="weights", kind="tensor") == 6 * MIB
    assert process.count(at="weights", kind="tensor") == 3
    assert process.bytes(at="bias", kind="tensor") == 512
    assert process.sites(at="dropped", kind="tensor") == process.sites(kind="buffer") == []


@pytest.mark.parametrize("emptied", [False, True])
def test_releasable_is_what_emptying_the_cache_returns(lab, backend, emptied):
    source = """
        blocks = [simtorch.empty(MIB) for _ in range(30)]
        kept = blocks[1], blocks[17]
        del blocks
        before = simtorch.memory_reserved()
        if {}:
            simtorch.empty_cache()
        fact("returned", before - simtorch.memory_reserved())
    """
    returned = lab.python(source.format(True), env=backend, library=None).facts["returned"]
    pool = lab.python(source.format(emptied), env=backend).exact().pool("torch")
    assert returned > 0
    assert pool["releasable_bytes"] == (0 if emptied else returned)
    assert (
        pool["pinned_bytes"] == (56 if "Async" in backend["PYTORCH_CUDA_ALLOC_CONF"] else 32) * MIB
    )


def test_tensors_without_a_cache_are_not_lost(lab):
    run = lab.python(
        "x = simtorch.empty(MIB)  # @made", env={"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
    )
    assert run.exact().bytes(at="made", category="live") == 4 * MIB


def test_leak_is_found_after_the_cache_is_switched_off(lab):
    run = lab.python("""
        simtorch.zeros(1)
        simtorch.caching_allocator_enable(False)
        kept = []
        for step in range(100):
            kept.append(simtorch.zeros(MIB))  # @leak
            kept[-1].sum().item()
        simtorch.caching_allocator_enable(True)
        cached = simtorch.empty(5 * MIB)  # @cached
    """)
    process = run.exact()
    assert process.bytes(at="leak", category="live") == 400 * MIB
    assert process.bytes(at="cached", category="live") == 20 * MIB
    assert process.bytes(category="live") == 420 * MIB
    assert [finding["kind"] for finding in process["findings"]] == ["growing"]
    assert "__main__.kept" in run.stderr


def test_variable_that_is_set_too_late_counts_nothing_twice(lab):
    run = lab.python("""
        import os
        first = simtorch.empty(5 * MIB)
        os.environ["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1"
        second = simtorch.empty(5 * MIB)
    """)
    assert run.exact().bytes(category="live") == 40 * MIB


def test_first_kernel_is_named(lab):
    run = lab.python("""
        x = simtorch.empty(2, 2)
        y = x + 1  # @first_kernel
    """)
    process = run.exact()
    assert process.bytes(kind="context") == CONTEXT_BYTES
    assert process.bytes(at="first_kernel", kind="module") == 2 * MIB
    assert process.bytes(at="first_kernel", kind="local-memory") == 504 * MIB
    assert "vectorized_elementwise_kernel" in run.stderr
    assert "_ZN2at" not in run.stderr


def test_profiler_still_hears_of_everything(lab):
    source = """
        kept = simtorch.empty(MIB)
        simtorch.empty(MIB)
        simtorch.report_host_memory(0x1000, 4096)
        try:
            simtorch.empty(1 << 36)
        except simtorch.OutOfMemoryError:
            fact("profile", simtorch.profile())
    """
    run = lab.python(source)
    assert run.facts["profile"] == {"events": 4, "net_bytes": 4 * MIB + 4096, "failures": 1}
    assert run.exact().device["live_bytes"] == 4 * MIB


def test_gradient_is_shown_under_the_line_that_called_backward(lab, backend):
    run = lab.python(
        """
        a = simtorch.zeros(MIB, requires_grad=True)
        b = simtorch.zeros(2 * MIB, requires_grad=True)
        (a * 2).sum().backward()  # @first
        (b * 2).sum().backward()  # @second
        """,
        env=backend,
    )
    process = run.exact()
    site = only(process.sites(at="first", kind="tensor"))
    assert site["bytes"] == 4 * MIB
    assert any("MulBackward0::apply" in name for name in functions(site["stack"]))
    assert process.bytes(at="second", kind="tensor") == 8 * MIB


def test_each_gpus_autograd_thread_has_its_own_caller(lab, backend):
    run = lab.python(
        """
        leaves = [[simtorch.zeros(128, device=gpu, requires_grad=True) for _ in range(200)]
                  for gpu in (0, 1)]
        def first():
            for leaf in leaves[0]:
                leaf.sum().backward()  # @first
        def second():
            for leaf in leaves[1]:
                leaf.sum().backward()  # @second
        threads = [threading.Thread(target=work) for work in (first, second)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
        """,
        env=backend | {"SIMGPU_COUNT": 2},
    )
    process = run.exact()
    assert [process.count(at=mark, kind="tensor") for mark in ("first", "second")] == [200, 200]


def test_failure_that_emptying_the_cache_cures_is_no_finding(lab, backend):
    run = lab.python(
        """
        simtorch.empty(75 * MIB)
        x = simtorch.empty(100 * MIB)
        """,
        env=backend | {"SIMGPU_CAPACITY_MIB": 1024},
    )
    assert run.exact().device["live_bytes"] == 400 * MIB
    assert run.process.findings() == []


def test_out_of_memory(lab, backend):
    run = lab.python(
        """
        held = simtorch.empty(75 * MIB)
        simtorch.empty(100 * MIB)  # @refused
        """,
        env=backend | {"SIMGPU_CAPACITY_MIB": 1024},
        status=1,
    )
    finding = only(run.process.findings())
    assert (finding["kind"], finding["fails"]) == ("out-of-memory", False)
    assert finding["bytes"] == 400 * MIB
    assert run.marks["refused"] in places(finding["stack"])


def test_out_of_memory_names_each_holding_line_once(lab):
    run = lab.python(
        """
        held = [simtorch.empty(25 * MIB), simtorch.zeros(25 * MIB)]  # @held
        simtorch.empty(100 * MIB)
        """,
        env={"SIMGPU_CAPACITY_MIB": 1024},
        status=1,
    )
    holders = run.stderr.split("holders")[1].split("GPU 0")[0]
    assert holders.count(f"2 tensors, {run.where('held')}") == holders.count("tensor") == 1


def test_lines_stay_apart_when_a_loop_changes_its_order(lab):
    run = lab.python("""
        import random
        def first(): return simtorch.empty(128)  # @first
        def second(): return simtorch.empty(256)  # @second
        def through_c(): return next(map(simtorch.empty, [384]))  # @third
        order = [first, second, through_c] * 50
        order += random.Random(1).sample(order, len(order))
        kept = [make() for make in order]
    """)
    sizes = [run.process.bytes(at=mark, kind="tensor") for mark in ("first", "second", "third")]
    assert sizes == [100 * 512, 100 * 1024, 100 * 1536]


def test_memory_past_the_limit_on_stacks_keeps_its_kind(lab):
    run = lab.python(
        """
        def descend(depth):
            return descend(depth - 1) if depth else simtorch.empty(1)
        for i in range(10000):
            exec(compile("descend(180)", f"<generated {i}>", "exec"))
        ctypes.CDLL("libcublas.so.13").cublasCreate_v2(ctypes.byref(ctypes.c_void_p()))
        for size in range(1, 41):
            simtorch.zeros(size * 4 * MIB)
        kept = simtorch.empty(MIB)
        fact("reserved", simtorch.memory_reserved())
        """,
        env={"GPUMEMTRACE_CHECKPOINT": 0},
    )
    assert "too many distinct stacks" in run.stderr
    process = run.exact()
    assert process.pool("torch")["reserved_bytes"] == run.facts["reserved"]
    assert process.bytes(kind="tensor") == 4 * MIB
    assert process.bytes(kind="library") == 64 * MIB
    assert process.sites(kind="buffer") == []
    assert "No leak" in run.stderr

"""Tips and fixes name the calls of the framework that holds the memory."""

import pytest
from harness import only
from runtimes import said


@pytest.mark.parametrize(
    ("source", "tip"),
    [
        ("simtorch.empty(50 * MIB)", "torch.cuda.empty_cache() would give 200 MiB"),
        (
            "import simcupy; pool = simcupy.Pool(); pool.malloc(200 * MIB)",
            "free_all_blocks() would give 200 MiB",
        ),
        (
            "from numba.cuda.cudadrv.driver import Memory; Memory(200 * MIB)",
            "deallocations.clear() would give 200 MiB",
        ),
        ("import simjax; simjax.start(); x = simjax.put(MIB)", "PREALLOCATE=false would save"),
    ],
    ids=["torch", "cupy", "numba", "jax"],
)
def test_how_to_shrink_a_pool(lab, source, tip):
    report = said(lab.python(source))
    assert tip in report
    assert "cudaMemPoolTrimTo" not in report


@pytest.mark.parametrize(
    ("setup", "make", "fix"),
    [
        ("", "simtorch.empty(MIB)", ".cpu()"),
        ("import simcupy; pool = simcupy.Pool()", "pool.malloc(MIB)", ".get()"),
        ("import simjax; simjax.start()", "simjax.put(MIB)", "jax.device_get()"),
    ],
    ids=["torch", "cupy", "jax"],
)
def test_how_to_keep_results_on_the_host(lab, setup, make, fix):
    run = lab.python(f"""
        {setup}
        results = []
        for _ in range(60):
            results.append({make})
            simtorch.zeros(1)
    """)
    assert fix in only(run.process.findings(kind="growing"))["fix"]


def test_a_dataclass_is_blamed_on_the_line_that_makes_it(lab):
    run = lab.python("""
        import dataclasses, functools
        @dataclasses.dataclass
        class State:
            x: object = dataclasses.field(default_factory=functools.partial(simtorch.empty, MIB))
        state = State()  # @made
    """)
    assert f"1 tensor, {run.where('made')}," in said(run)

"""Modules, names and holders of memory that is no leak, and failures' reports, on the simulator."""

from harness import MIB, only

MODULES = """
    class Module:
        def _wrapped_call_impl(self, *inputs):
            return self.forward(*inputs)
        __call__ = _wrapped_call_impl

    class Layer(Module):
        def __init__(self):
            self.weight = (lambda: self and simtorch.zeros(2 * MIB))()  # @built
        def forward(self):
            return simtorch.zeros(MIB)  # @run

    class Plain:
        def __init__(self):
            self.data = simtorch.zeros(3 * MIB)  # @plain

    def __init__():
        return simtorch.zeros(MIB)  # @function

    layer, plain, odd = Layer(), Plain(), __init__()
    output = layer()
"""


def test_the_running_module_is_read_from_its_frame(lab, python):
    process = lab.python(MODULES, python).process
    assert only(process.sites(at="run", kind="tensor"))["module"] == "Layer"
    for mark, role in (("plain", "other"), ("function", "other")):
        site = only(process.sites(at=mark, kind="tensor"))
        assert (site["role"], site["module"]) == (role, None)


def test_a_large_row_has_its_holder_or_says_that_it_has_none(lab, python):
    run = lab.python(
        """
        table = {"rows": [simtorch.zeros(2 * MIB), simtorch.zeros(3 * MIB)]}  # @held
        cu = simgpu.Driver()
        cu.use()
        cu.alloc(20 * MIB)  # @lost
        """,
        python,
    )
    assert f"{run.where('held')}, held by __main__.table['rows']" in run.stderr
    assert f"{run.where('lost')}, no holder found" in run.stderr
    assert [(tensor["name"], tensor["bytes"]) for tensor in run.process["tensors"]] == [
        (None, 20 * MIB),
        ("__main__.table['rows'][1]", 12 * MIB),
        ("__main__.table['rows'][0]", 8 * MIB),
    ]


def test_xlas_temporaries_are_in_the_peak(lab):
    process = lab.python("""
        import simjax
        simjax.start()
        step = simjax.jit(MIB, temporaries=100 * MIB)
        results = step(simjax.put(MIB))
    """).process
    peak = {role["role"]: role["peak_bytes"] for role in process.device["roles"]}
    assert (peak["temporaries"], process.device["peak_live_bytes"]) == (100 * MIB, 102 * MIB)


def test_xlas_pool_is_the_limit_and_the_failure_is_printed_once(lab):
    run = lab.python("""
        import simjax
        simjax.start()
        try:
            simjax.jit(MIB, temporaries=400 * MIB)(simjax.put(MIB))[0].block_until_ready()
        except MemoryError:
            pass
    """)
    finding = only(run.process.findings(kind="out-of-memory"))
    assert finding["at_failure"]["limit_bytes"] == 256 * MIB
    assert finding["advice"][0]["action"] == "smaller-batch"
    assert run.stderr.count("256 MiB, from XLA_PYTHON_CLIENT_MEM_FRACTION") == 1
    assert "at most 0 B" not in run.stderr
    assert "from XLA_PYTHON_CLIENT_MEM_FRACTION" in lab.command("report", run.folder).stdout

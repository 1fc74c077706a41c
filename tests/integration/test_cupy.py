"""The CuPy adapter, on the stand-in."""

from harness import MIB, only


def pool_figures(process):
    return [process.pool("cupy")[f"{part}_bytes"] for part in ("live", "reserved", "releasable")]


def test_arrays_of_every_pool_and_thread(lab, python):
    run = lab.python(
        """
        import simcupy
        first, second = simcupy.Pool(), simcupy.Pool()
        arrays = [first.malloc(4 * MIB), first.malloc(8 * MIB)]  # @main
        def work():
            simcupy.driver.use()
            arrays.append(second.malloc(1000))  # @thread
            del arrays[1]
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
        """,
        python=python,
    )
    process = run.exact()
    assert process.bytes(at="main", kind="tensor") == 4 * MIB
    assert process.bytes(at="thread", kind="tensor") == 1024
    assert pool_figures(process) == [4 * MIB + 1024, 12 * MIB + 1024, 8 * MIB]


def test_the_programs_own_hook_works_and_does_not_see_ours(lab):
    run = lab.python("""
        import simcupy
        class Hook(simcupy.MemoryHook):
            def malloc_postprocess(self, **facts):
                fact("told", facts["mem_size"])
        simcupy.local.hooks["own"] = Hook()
        array = simcupy.Pool().malloc(4 * MIB)  # @made
        fact("hooks", list(simcupy.local.hooks))
    """)
    assert (run.facts["told"], run.facts["hooks"]) == (4 * MIB, ["own"])
    assert run.exact().bytes(at="made", kind="tensor") == 4 * MIB


def test_array_outside_any_pool_is_a_buffer(lab):
    run = lab.python("import simcupy; simcupy.take(4 * MIB)  # @made")
    assert run.exact().bytes(at="made", kind="buffer") == 4 * MIB


def test_only_a_refusal_that_outlasts_the_retry_is_out_of_memory(lab):
    run = lab.python(
        """
        import simcupy
        pool = simcupy.Pool()
        pool.malloc(300 * MIB)
        kept = pool.malloc(400 * MIB)
        try:
            pool.malloc(500 * MIB)  # @refused
        except MemoryError:
            pass
        """,
        env={"SIMGPU_CAPACITY_MIB": 1024},
    )
    process = run.exact()
    assert only(process.findings()) == only(process.findings(at="refused", kind="out-of-memory"))


def test_unknown_version_is_left_opaque(lab):
    run = lab.python(
        "import simcupy; array = simcupy.Pool().malloc(4 * MIB)",
        env={"SIMCUPY_SIGNATURE": "int device, int __pyx_skip_dispatch"},
    )
    process = run.exact()
    assert (process.pool("cupy")["kind"], process.device["live_bytes"]) == ("opaque", 0)
    assert "version of CuPy" in run.stderr

"""The JAX adapter, on the stand-in for XLA's plugin."""

from harness import BARE_CONTEXT_BYTES, MIB, only

START = "\n        import simjax; simjax.start()  # @start"


def test_arrays_and_what_xla_holds_add_up_to_its_own_count(lab):
    run = lab.python(
        START
        + """
        weights = simjax.put(4 * MIB + 1)  # @put
        on_host = simjax.put(MIB, on_host=True)
        results = simjax.jit(MIB, outputs=3)(weights)  # @computed
        results[0].delete()
        del results[1]
        simjax.plugin.simHold(2 * MIB)
        fact("in_use", simjax.bytes_in_use())
    """
    )
    process = run.exact()
    assert process.bytes(at="put") == 4 * MIB + 256
    assert process.bytes(at="computed") == MIB
    assert process.pool("jax")["live_bytes"] == run.facts["in_use"] == 7 * MIB + 256
    assert [site["bytes"] for site in process.sites() if "XLA" in (site["label"] or "")] == [
        2 * MIB
    ]


def test_a_memory_space_is_asked_about_once_for_each_client(lab):
    run = lab.python(
        START
        + """
        for _ in range(10):
            simjax.put(MIB)
        fact("questions", ctypes.c_uint64.in_dll(simjax.plugin, "simKindQuestions").value)
        simjax.restart()
        on_host = simjax.put(MIB, on_host=True)  # @host
        on_gpu = simjax.put(2 * MIB)  # @gpu
    """
    )
    assert run.facts["questions"] == 1
    assert (run.process.bytes(at="host"), run.process.bytes(at="gpu")) == (0, 2 * MIB)


def test_preallocation_is_reserve_with_the_setting_that_changes_it(lab):
    run = lab.python(START + "\n        array = simjax.put(MIB)")
    process = run.exact()
    assert process.device["pool_reserve_bytes"] == 255 * MIB
    assert process.bytes(at="start", category="context") == BARE_CONTEXT_BYTES
    assert "XLA_PYTHON_CLIENT_PREALLOCATE" in run.stderr


def test_donated_arrays_are_no_leak_though_the_program_keeps_them(lab):
    run = lab.python(
        START
        + """
        step = simjax.jit(4 * MIB, donates=True)
        states = [simjax.put(4 * MIB)]
        for _ in range(100):
            states += step(states[-1])
    """
    )
    assert (run.exact().device["live_bytes"], run.process.findings()) == (4 * MIB, [])


def test_leak_has_its_line_and_its_holder(lab):
    run = lab.python(
        START
        + """
        step = simjax.jit(MIB)
        neighbours, checkpoints = [], []
        for _ in range(100):
            neighbours += [simjax.put(8, on_host=True) for _ in range(3)]
            checkpoints += step(neighbours[0])  # @leak
        fact("address", checkpoints[0].unsafe_buffer_pointer())
    """
    )
    assert "checkpoints[" in only(run.exact().findings(at="leak", kind="growing"))["held_by"]
    assert run.facts["address"] == 0x7000


def test_each_way_of_being_refused_is_reported_once(lab):
    run = lab.python(
        START
        + """
        def attempt(work):
            try:
                work()
            except MemoryError as error:
                return str(error)
        small = simjax.put(MIB)
        fact("put", attempt(lambda: simjax.put(300 * MIB)))  # @put
        (large,) = simjax.jit(400 * MIB)(small)  # @large
        fact("large", attempt(large.block_until_ready))
        (hungry,) = simjax.jit(MIB, temporaries=499 * MIB)(small)
        fact("hungry", attempt(hungry.block_until_ready))  # @hungry
        fact("fine", attempt(small.block_until_ready))
    """
    )
    process = run.exact()
    assert (len(process.findings()), run.facts["fine"]) == (3, None)
    for mark, size in {"put": 300, "large": 400, "hungry": 500}.items():
        assert only(process.findings(at=mark, kind="out-of-memory"))["bytes"] == size * MIB
        assert f"{size}.00MiB" in run.facts[mark]
    assert process.bytes(at="large", kind="tensor") == 0


def test_unknown_version_is_left_opaque(lab):
    run = lab.python("""
        import simjax
        simjax.plugin.simSetMajorVersion(1)
        simjax.start()
        array = simjax.put(MIB)
    """)
    process = run.exact()
    assert (process.pool("jax")["kind"], process.device["live_bytes"]) == ("opaque", 0)
    assert "version of XLA" in run.stderr

"""Stream-ordered calls that go through the journal, and what sends them back to the lock."""

import pytest
from harness import MIB, only, places

# A pool's first block, and one beyond all before it, are entered under the lock.
START = """
        cu = simgpu.Driver()
        cu.use()
        stream = cu.get("cuStreamCreate", 0)
        def take(size=MIB, on=None, pool=None):
            on = stream if on is None else on
            if pool:
                return cu.get("cuMemAllocFromPoolAsync", size, pool, on)
            return cu.get("cuMemAllocAsync", size, on)
        def free(address, on=None):
            return cu.status("cuMemFreeAsync", address, stream if on is None else on)
        def warm(on=None, pool=None):
            free(take(30 * MIB, on, pool), on)
        warm()
"""
INVALID_VALUE, INVALID_HANDLE, OUT_OF_MEMORY = 1, 400, 2
RESERVED_NOW = 5


def used_by_pool(process):
    return [
        [pool["live_bytes"] // MIB for pool in gpu["pools"] if pool["name"] == "stream-ordered"]
        for gpu in process["devices"]
    ]


def test_usual_array_takes_no_lock(lab):
    run = lab.native("arrays", "count-locks")
    for way in ("default_stream", "stream", "pool", "after_failure"):
        assert run.facts[way] == 0, way
    assert run.facts["buffer"] >= 400
    assert run.exact().device["peak_live_bytes"] == MIB


def test_driver_is_asked_for_the_pool_once(lab):
    run = lab.python(
        START
        + """
        for _ in range(20):
            take()  # @kept
        fact("asked", cu.calls("cuPointerGetAttributes"))
        """
    )
    assert run.facts["asked"] == 1
    assert run.exact().count(at="kept", kind="buffer") == 20


def test_refused_free_leaves_the_block_and_no_memory_of_a_free(lab):
    run = lab.python(
        START
        + """
        gone = cu.get("cuStreamCreate", 0)
        cu.call("cuStreamDestroy_v2", gone)
        warm()
        kept, twice = take(2 * MIB), take(3 * MIB)  # @made
        fact("refused", [free(kept, gone), free(twice, gone)])
        cu.call("cuMemFreeAsync", twice, stream)  # @first
        free(twice, gone)
        free(twice)  # @second
        """
    )
    process = run.exact()
    assert run.facts["refused"] == [INVALID_HANDLE] * 2
    assert process.bytes(at="made") == 2 * MIB
    assert process.findings(kind="bad-free") == [only(process.findings(at="second"))]
    assert run.where("first") in run.stderr


def test_double_free_names_the_first_after_many_refusals(lab):
    run = lab.python(
        START
        + """
        pinned = cu.get("cuMemAllocHost_v2", MIB)
        twice = cu.get("cuMemAllocAsync", MIB, stream)  # @made
        cu.call("cuMemFreeAsync", twice, stream)  # @first
        fact("refused", list({free(pinned) for _ in range(9000)}))  # @wrong
        fact("second", cu.status("cuMemFreeAsync", twice, stream))  # @second
        """
    )
    process = run.exact()
    assert (run.facts["refused"], run.facts["second"]) == ([INVALID_VALUE], INVALID_VALUE)
    assert run.marks["second"] in places(only(process.findings(misuse="double"))["stack"])
    assert process.findings(at="wrong", misuse="wrong-call")
    assert process.bytes(kind="pinned") == MIB
    for mark in ("made", "first"):
        assert run.where(mark) in run.stderr


def test_free_inside_an_array(lab):
    run = lab.python(START + "        free(take() + 512)  # @inside\n")
    assert run.exact().findings(at="inside", misuse="interior")
    assert run.process.bytes(at="inside") == MIB


def test_capture_neither_allocates_nor_frees(lab):
    run = lab.python(
        START
        + """
        kept = take()  # @kept
        cu.call("cuStreamBeginCapture_v2", stream, 2)
        take()  # @captured
        free(kept)
        cu.call("cuStreamEndCapture", stream, wides())
        """
    )
    assert (run.exact().bytes(at="kept"), run.process.bytes(at="captured")) == (MIB, 0)


@pytest.mark.parametrize(
    ("on", "choice"),
    [("stream", '"cuDeviceSetMemPool", 0'), ("0", '"cuMemSetMemPool", words(1, 0), 1')],
)
def test_follows_the_current_pool(lab, on, choice):
    run = lab.python(
        START
        + f"""
        pool = cu.get("cuMemPoolCreate", location(0))
        warm(pool=pool)
        take(MIB, {on})
        cu.call({choice}, pool)
        take(2 * MIB, {on})
        cu.call("cuMemPoolDestroy", pool)
        take(4 * MIB, {on})
        """
    )
    assert used_by_pool(run.exact()) == [[5, 2]]


def test_follows_the_gpu_of_a_context_and_of_reused_handles(lab):
    run = lab.python(
        START
        + """
        cu.use(1)
        warm(0)
        streams, pools = [], []
        for device, size in enumerate([MIB, 8 * MIB]):
            cu.use(device)
            take(size, 0)
        for device in [0, 1] * 20:
            cu.use(device)
            streams.append(cu.get("cuStreamCreate", 0))
            take(2 * MIB * device + MIB, streams[-1])
            cu.call("cuStreamDestroy_v2", streams[-1])
        for device in [0, 1] * 20:
            pools.append(cu.get("cuMemPoolCreate", location(device)))
            for _ in range(3):
                free(take((100 + device) * MIB, pool=pools[-1]))
            cu.call("cuMemPoolDestroy", pools[-1])
        fact("reused", [bool(set(each[::2]) & set(each[1::2])) for each in (streams, pools)])
        """,
        env={"SIMGPU_COUNT": 2},
    )
    assert run.facts["reused"] == [True, True]
    devices = run.exact()["devices"]
    assert [gpu["live_bytes"] for gpu in devices] == [21 * MIB, 68 * MIB]
    assert [gpu["peak_live_bytes"] for gpu in devices] == [121 * MIB, 169 * MIB]


def test_failure_is_withdrawn_when_its_retry_finds_room_in_the_pool(lab):
    run = lab.python(
        START
        + """
        held = take(20 * MIB)
        hog = []
        while cu.status("cuMemAlloc_v2", found := wides(), 8 * MIB) == 0:
            hog.append(found[0])
        results = []
        for attempt in range(2):
            results.append(cu.status("cuMemAllocAsync", wides(), 24 * MIB, stream))  # @retried
            held = held and free(held)
        fact("results", results)
        """,
        env={"SIMGPU_CAPACITY_MIB": 1024},
    )
    assert run.facts["results"] == [OUT_OF_MEMORY, 0]
    assert not run.exact().findings(at="retried", kind="out-of-memory")


@pytest.mark.parametrize(
    ("way", "kernel"),
    [("first", True), ("current", True), ("named", True), ("other_gpu", True), ("current", False)],
)
def test_what_a_pool_took_before_it_refused_is_its_reserve(lab, way, kernel):
    run = lab.python(
        f"""
        cu = simgpu.Driver()
        cu.use(1)
        stream, pool = cu.get("cuStreamCreate", 0), cu.get("cuDeviceGetMemPool", 1)
        if "{way}" != "first":
            cu.get("cuMemAllocAsync", MIB, stream)
        if "{way}" == "other_gpu":
            cu.use(0)
        call = ["cuMemAllocFromPoolAsync", pool] if "{way}" == "named" else ["cuMemAllocAsync"]
        fact("result", cu.status(call[0], wides(), 1000 * MIB, *call[1:], stream))  # @asked
        cu.call("cuMemPoolGetAttribute", pool, {RESERVED_NOW}, reserved := wides())
        fact("reserved", reserved[0])
        """,
        env={"SIMGPU_CAPACITY_MIB": 1024, "SIMGPU_COUNT": 2},
        kernel=kernel,
    )
    assert (run.facts["result"], run.facts["reserved"]) == (OUT_OF_MEMORY, 480 * MIB)
    pools = [pool for gpu in run.process["devices"] for pool in gpu["pools"]]
    assert [pool["reserved_bytes"] for pool in pools if pool["kind"] == "stream-ordered"] == [
        480 * MIB
    ]
    assert "driver's rounding" not in run.stderr
    failure = only(run.process.findings(at="asked", kind="out-of-memory"))
    assert failure["fix"].startswith("the request alone is more than this GPU has room for")


def test_forked_child_has_none_of_the_parents_arrays(lab):
    run = lab.python(
        START
        + """
        kept = take()  # @parent
        free(take())
        if not (child := os.fork()):
            cu.status("cuMemAllocAsync", wides(), 2 * MIB, stream)
            free(kept)
            sys.exit()
        fact("child", os.waitpid(child, 0)[1])
        fact("pid", os.getpid())
        """
    )
    assert run.facts["child"] == 0
    for process in run.processes:
        assert process.bytes(at="parent") == MIB * (process["pid"] == run.facts["pid"])

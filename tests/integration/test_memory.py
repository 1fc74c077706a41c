"""The life cycle of each kind of memory."""

import json

import pytest
from harness import BARE_CONTEXT_BYTES, MIB, only

START = """
        cu = simgpu.Driver()
        cu.use()
"""
STREAM = START + "        stream = cu.get('cuStreamCreate', 0)\n"


def test_small_buffers_share_a_page(lab):
    run = lab.python(
        START
        + """
        for _ in range(10):
            cu.alloc(16)  # @small
        cu.alloc(3 * MIB + 1)
        """
    )
    process = run.exact()
    assert (process.bytes(at="small"), process.count(at="small")) == (160, 10)
    assert process.device["pool_reserve_bytes"] == 6 * MIB - 160 - (3 * MIB + 1)


@pytest.mark.parametrize("symbol", ["cuMemHostRegister", "cuMemHostRegister_v2"])
def test_registered_memory_is_listed_apart(lab, symbol):
    run = lab.python(
        START
        + f"""
        kept, dropped = ctypes.create_string_buffer(MIB), ctypes.create_string_buffer(MIB)
        cu.call("{symbol}", kept, MIB, 0)  # @kept
        cu.call("{symbol}", dropped, MIB, 0)
        cu.call("cuMemHostUnregister", dropped)
        """
    )
    process = run.exact()
    assert process.bytes(at="kept", kind="pinned") == process.bytes(category="uncharged") == MIB
    assert process.device["total_bytes"] == BARE_CONTEXT_BYTES


def test_stream_ordered_pool_keeps_what_is_freed(lab):
    run = lab.python(
        STREAM
        + """
        pool = cu.get("cuDeviceGetDefaultMemPool", 0)
        cu.call("cuMemPoolSetAttribute", pool, 4, wides(1 << 40))
        cu.get("cuMemAllocAsync", 1024, stream)
        cu.call("cuMemFreeAsync", cu.get("cuMemAllocAsync", 100 * MIB, stream), stream)
        cu.call("cuStreamSynchronize", stream)
        """
    )
    pool = run.exact().pool("stream-ordered")
    assert (pool["reserved_bytes"], pool["live_bytes"]) == (128 * MIB, 1024)
    assert pool["releasable_bytes"] == 96 * MIB


@pytest.mark.parametrize(
    "release",
    [
        "'cuStreamSynchronize', stream",
        "'cuStreamSynchronize_ptsz', 0",
        "'cuEventSynchronize', 0",
        "'cuCtxSynchronize'",
        "'cuCtxSynchronize_v2', 0",
        "'cuMemPoolTrimTo', pool, 0",
        "'cuMemPoolDestroy', pool",
    ],
)
@pytest.mark.parametrize("kernel", [True, False], ids=["kernel", "nvml"])
def test_pool_gives_its_chunks_back(lab, release, kernel):
    run = lab.python(
        STREAM
        + f"""
        pool = cu.get("cuMemPoolCreate", location(0))
        cu.call("cuMemFreeAsync", cu.get("cuMemAllocFromPoolAsync", 40 * MIB, pool, stream), stream)
        cu.call({release})
        """,
        kernel=kernel,
    )
    device = run.process.device
    assert (
        device["total_bytes"] == run.facts["nvml"][device["uuid"]] == BARE_CONTEXT_BYTES + 2 * MIB
    )
    assert (device["live_bytes"], device["pool_reserve_bytes"]) == (0, 0)


@pytest.mark.parametrize("kernel", [True, False], ids=["kernel", "nvml"])
def test_destroyed_pools_leave_no_records_to_pile_up(lab, kernel):
    run = lab.python(
        STREAM
        + """
        pools = [cu.get("cuMemPoolCreate", location(0)) for _ in range(20)]
        for pool in pools:
            buffer = cu.get("cuMemAllocFromPoolAsync", 3 * MIB, pool, stream)  # @pooled
            if pool != pools[5]:
                cu.call("cuMemFreeAsync", buffer, stream)
            if pool != pools[10]:
                cu.call("cuMemPoolDestroy", pool)
        """,
        kernel=kernel,
    )
    snapshot = json.loads(only(run.snapshots()).read_text())
    assert [pool["name"] for pool in snapshot["pools"]].count("stream-ordered") == 3
    assert run.process.bytes(at="pooled", kind="buffer") == 3 * MIB


def test_pools_and_virtual_memory_on_the_host_are_not_charged(lab):
    run = lab.python(
        START
        + """
        pool = cu.get("cuMemPoolCreate", location(None))
        cu.get("cuMemAllocFromPoolAsync", 3 * MIB, pool, 0)  # @pooled
        cu.get("cuMemCreate", 4 * MIB, location(None), 0)  # @virtual
        """
    )
    process = run.exact()
    assert process.bytes(at="pooled", kind="pinned") == 3 * MIB
    assert process.bytes(at="virtual", kind="pinned") == 4 * MIB
    assert process.device["live_bytes"] == 0


@pytest.mark.parametrize(
    ("steps", "live_mib"),
    [
        ("release()", 40),
        ("unmap()", 40),
        ("release(); unmap()", 0),
        ("unmap(); release()", 0),
        ("retain(); release(); unmap()", 20),
        ("again = retain(); release(); unmap(); cu.call('cuMemRelease', again)", 0),
    ],
)
def test_virtual_memory_lasts_until_released_and_unmapped(lab, steps, live_mib):
    run = lab.python(
        START
        + f"""
        base = cu.get("cuMemAddressReserve", 40 * MIB, 0, 0, 0)
        handles = [cu.get("cuMemCreate", 20 * MIB, location(0), 0) for _ in range(2)]  # @made
        for index, handle in enumerate(handles):
            cu.call("cuMemMap", base + index * 20 * MIB, 20 * MIB, 0, handle, 0)
        release = lambda: [cu.call("cuMemRelease", handle) for handle in handles]
        unmap = lambda: cu.call("cuMemUnmap", base, 40 * MIB)
        retain = lambda: cu.get("cuMemRetainAllocationHandle", base + 4096)
        {steps}
        """
    )
    process = run.exact()
    assert process.bytes(at="made", kind="buffer") == live_mib * MIB
    assert process.device["total_bytes"] == BARE_CONTEXT_BYTES + live_mib * MIB
    assert process.findings() == []


@pytest.mark.parametrize("symbol", ["cuIpcOpenMemHandle", "cuIpcOpenMemHandle_v2"])
@pytest.mark.parametrize(("closes", "imported_mib"), [(0, 6), (1, 6), (2, 0)])
def test_ipc_handle_is_counted_once_and_not_charged(lab, symbol, closes, imported_mib):
    run = lab.python(
        START
        + f"""
        class Handle(ctypes.Structure):
            _fields_ = [("words", ctypes.c_uint64 * 8)]
        handle = Handle()
        cu.call("cuIpcGetMemHandle", ctypes.byref(handle), cu.alloc(6 * MIB))
        for _ in range(2):
            address = cu.get("{symbol}", handle, 1)  # @opened
        for _ in range({closes}):
            cu.call("cuIpcCloseMemHandle", address)
        """
    )
    process = run.exact()
    assert process.bytes(at="opened", kind="imported") == imported_mib * MIB
    assert process.device["live_bytes"] == 6 * MIB


def test_other_imports_are_not_charged(lab):
    run = lab.python(
        START
        + """
        shared, fd = wides(), words()
        cu.call("cuMemPoolExportPointer", shared, cu.get("cuMemAllocAsync", 3 * MIB, 0))
        cu.get("cuMemPoolImportPointer", cu.get("cuMemPoolCreate", location(0)), shared)  # @pooled
        cu.get("cuExternalMemoryGetMappedBuffer", 1, wides(0, 5 * MIB))  # @external

        original = cu.get("cuMemCreate", 8 * MIB, location(0), 0)
        cu.call("cuMemExportToShareableHandle", fd, original, 1, 0)
        handle = cu.get("cuMemImportFromShareableHandle", fd[0], 1)  # @virtual
        cu.call("cuMemMap", cu.get("cuMemAddressReserve", 8 * MIB, 0, 0, 0), 8 * MIB, 0, handle, 0)
        """
    )
    process = run.exact()
    sizes = [process.bytes(at=mark, kind="imported") for mark in ("pooled", "external", "virtual")]
    assert sizes == [3 * MIB, 5 * MIB, 8 * MIB]
    assert process.device["live_bytes"] == 11 * MIB


CAPTURE = (
    STREAM
    + """
        cu.call("cuStreamBeginCapture_v2", stream, 0)
        kept = cu.get("cuMemAllocAsync", 40 * MIB, stream)  # @kept
        cu.call("cuMemFreeAsync", cu.get("cuMemAllocAsync", 30 * MIB, stream), stream)
        graph = wides()
        cu.call("cuStreamEndCapture", stream, graph)
        executable = cu.get("cuGraphInstantiateWithFlags", graph[0], 0)
        launch = lambda: cu.call("cuGraphLaunch", executable, stream)
"""
)


@pytest.mark.parametrize(
    ("steps", "live_mib", "reserve_mib"),
    [
        ("pass", 0, 0),
        ("cu.call('cuGraphUpload', executable, stream)", 0, 96),
        ("launch()", 40, 56),
        ("launch(); cu.free(kept)", 0, 96),
        ("launch(); cu.free(kept); launch()", 40, 56),
        ("launch(); cu.call('cuGraphExecDestroy', executable)", 40, 56),
        ("launch(); cu.free(kept); cu.call('cuDeviceGraphMemTrim', 0)", 0, 0),
    ],
)
def test_graph_memory_is_taken_at_launch(lab, steps, live_mib, reserve_mib):
    process = lab.python(CAPTURE + f"        {steps}").exact()
    assert process.bytes(at="kept", kind="buffer") == process.device["live_bytes"] == live_mib * MIB
    assert process.device["pool_reserve_bytes"] == reserve_mib * MIB
    assert process.findings() == []


@pytest.mark.parametrize("route", ["dlsym", "resolver-last"])
def test_every_way_to_build_and_launch_a_graph(lab, route):
    run = lab.python(f"""
        cu = simgpu.Driver("{route}")
        cu.use()
        stream = cu.get("cuStreamCreate", 0)
        # CUDA_MEM_ALLOC_NODE_PARAMS, and the CUgraphNodeParams that holds one.
        allocation = lambda size: (1, 1, *[0] * 11, size)
        node = lambda size: wides(10, 0, *allocation(size))

        def capture(size, stream, suffix, begin, *arguments):
            graph = wides()
            cu.call(begin + suffix, stream, *arguments)
            cu.get("cuMemAllocAsync" + suffix, size, stream)
            cu.call("cuStreamEndCapture" + suffix, stream, graph)
            return graph[0]

        new = lambda: cu.get("cuGraphCreate", 0)
        graphs = [new() for _ in range(3)]
        cu.get("cuGraphAddMemAllocNode", graphs[0], 0, 0, wides(*allocation(MIB)))  # @m1
        cu.get("cuGraphAddNode", graphs[1], 0, 0, node(2 * MIB))  # @m2
        child = new()
        cu.get("cuGraphAddNode_v2", child, 0, 0, 0, node(3 * MIB))  # @m3
        cu.get("cuGraphAddNode_v2", graphs[2], 0, 0, 0, wides(4, 0, child))
        graphs += [
            capture(4 * MIB, stream, "", "cuStreamBeginCapture"),  # @m4
            capture(5 * MIB, 0, "_ptsz", "cuStreamBeginCapture_v2", 0),  # @m5
            capture(6 * MIB, stream, "", "cuStreamBeginCaptureToGraph", new(), 0, 0, 0, 0),  # @m6
        ]
        executables = [
            cu.get("cuGraphInstantiate", graphs[0], 0, 0, 0),
            cu.get("cuGraphInstantiate_v2", graphs[1], 0, 0, 0),
            cu.get("cuGraphInstantiateWithParams", graphs[2], wides()),
            cu.get("cuGraphInstantiateWithParams_ptsz", graphs[3], wides()),
            cu.get("cuGraphInstantiateWithFlags", new(), 0),
            cu.get("cuGraphInstantiateWithFlags", new(), 0),
        ]
        cu.call("cuGraphExecUpdate", executables[4], graphs[4], wides(), wides())
        cu.call("cuGraphExecUpdate_v2", executables[5], graphs[5], wides())
        for executable, symbol in zip(executables, ["cuGraphLaunch", "cuGraphLaunch_ptsz"] * 3):
            cu.call(symbol, executable, 0)
    """)
    process = run.exact()
    sizes = [process.bytes(at=f"m{size}", kind="buffer") for size in range(1, 7)]
    assert sizes == [size * MIB for size in range(1, 7)]
    assert process.pool("graphs")["reserved_bytes"] == 32 * MIB


@pytest.mark.parametrize("kernel", [True, False], ids=["kernel", "nvml"])
def test_capture_survives_the_tracers_own_questions(lab, kernel):
    run = lab.python(
        STREAM
        + """
        other = cu.get("cuStreamCreate", 0)
        cu.call("cuStreamBeginCapture_v2", stream, 0)
        cu.get("cuMemAllocAsync", MIB, other)  # @beside
        fact("result", cu.status("cuStreamEndCapture", stream, wides()))
        fact("mode", cu.get("cuThreadExchangeStreamCaptureMode"))
        """,
        kernel=kernel,
    )
    assert (run.facts["result"], run.facts["mode"]) == (0, 0)
    assert only(run.process.sites(at="beside", kind="buffer"))["bytes"] == MIB


def test_threads(lab, runtime):
    process = lab.native(f"runtime_user-{runtime}", "use-threads").exact()
    assert process.count(at="kept_by_thread", kind="buffer") == 8
    assert process.device["live_bytes"] == 16 * MIB
    assert process.findings(kind="bad-free") == []

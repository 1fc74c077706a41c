"""What keeps a pool's reserve, and the findings for reserve that piles up."""

import textwrap

import pytest
from harness import FAILING, FINE, MIB, only

CAPTURES = """
cu = simgpu.Driver()
cu.use()
stream = cu.get("cuStreamCreate", 0)
def capture(work, fails=False):
    '''Returns the executable graph. As PyTorch does, it allocates in relaxed mode.'''
    mode, graph = words(2), wides()
    cu.call("cuStreamBeginCapture_v2", stream, 0)
    cu.call("cuThreadExchangeStreamCaptureMode", mode)
    work()
    cu.call("cuThreadExchangeStreamCaptureMode", mode)
    if fails:
        cu.status("cuMemPoolGetAttribute", cu.get("cuDeviceGetDefaultMemPool", 0), 5, wides())
    assert bool(cu.status("cuStreamEndCapture", stream, graph)) == fails
    return None if fails else cu.get("cuGraphInstantiateWithFlags", graph[0], 0)
"""


def capturing(lab, source):
    return lab.python(CAPTURES + textwrap.dedent(source))


def parts(process, name="torch"):
    names = ("releasable", "graph", "private", "failed_capture", "dead_stream", "pinned")
    pool = process.pool(name)
    return {part: pool[f"{part}_bytes"] // MIB for part in names if pool[f"{part}_bytes"]}


def test_failed_captures_are_a_leak_of_reserve(lab):
    run = capturing(
        lab,
        """
        for size in range(10, 15):
            capture(lambda: simtorch.empty(size * MIB), fails=True)  # @tried
        """,
    )
    assert parts(run.exact()) == {"failed_capture": 240}
    finding = only(run.process.findings(at="tried", kind="growing"))
    assert (finding["bytes"], finding["count"]) == (240 * MIB, 5)
    assert "empty_cache" not in run.stderr
    lab.command("check", run.folder, status=FAILING)
    for name in ("html", "perfetto", "junit", "prometheus"):
        assert lab.command("report", "--format", name, "--output", "-", run.folder).stdout


def test_one_failed_capture_is_no_leak_but_keeps_the_cache_until_it_is_seen_to_empty(lab):
    source = """
        simtorch.empty(5 * MIB)
        capture(lambda: simtorch.empty(10 * MIB), fails=True)
    """
    process = capturing(lab, source).process
    assert (parts(process), process.findings()) == ({"failed_capture": 60}, [])
    emptied = capturing(lab, source + "    simtorch.empty_cache(); simtorch.empty(5 * MIB)")
    assert parts(emptied.process) == {"releasable": 20}


@pytest.mark.parametrize("is_deleted", [False, True])
def test_graph_keeps_its_pool_and_what_the_compiler_warmed_up_in_it(lab, is_deleted):
    run = capturing(
        lab,
        f"""
        simtorch.empty(5 * MIB)
        exec(compile("simtorch.empty(8 * MIB)", "/x/torch/_inductor/cudagraph_trees.py", "exec"))
        graph = capture(lambda: simtorch.empty(10 * MIB))
        if {is_deleted}:
            cu.call("cuGraphExecDestroy", graph)
        """,
    )
    assert parts(run.process) == (
        {"releasable": 92} if is_deleted else {"releasable": 20, "graph": 72}
    )


@pytest.mark.parametrize("replays", ["graphs[-1:]", "graphs"])
def test_graph_for_every_size_leaks_unless_they_are_used_again(lab, replays):
    run = capturing(
        lab,
        f"""
        graphs = []
        for size in range(5, 25):
            graphs.append(capture(lambda: simtorch.empty(size * MIB)))  # @captured
            for graph in {replays}:
                cu.call("cuGraphLaunch", graph, 0)
        """,
    )
    assert len(run.process.findings(at="captured", kind="growing")) == (replays != "graphs")


def test_private_pool_is_asked_of_the_framework(lab):
    run = lab.python("""
        import types
        address = simtorch.empty(5 * MIB).data_ptr()
        other = simtorch.empty(8 * MIB).data_ptr()
        segments = [
            {"address": address, "total_size": 20 * MIB, "segment_pool_id": (0, 1)},
            {"address": other, "total_size": 32 * MIB, "segment_pool_id": (0, 0)},
        ]
        sys.modules["torch._C"] = types.SimpleNamespace(_cuda_isHistoryEnabled=lambda: False)
        sys.modules["torch.cuda"] = types.SimpleNamespace(
            is_initialized=lambda: True, memory_snapshot=lambda: segments
        )
    """)
    assert parts(run.exact()) == {"releasable": 32, "private": 20}


@pytest.mark.parametrize(
    ("order", "setting", "creeps"),
    [("sorted", "", True), ("reversed", "", False), ("sorted", "expandable_segments:True", False)],
)
def test_rising_sizes_creep(lab, order, setting, creeps):
    run = lab.python(
        f"""
        for size in {order}(range(5, 35)):
            simtorch.zeros(size * MIB).sum().item()  # @made
        """,
        env={"PYTORCH_CUDA_ALLOC_CONF": setting},
    )
    assert ("expandable_segments:True" in run.stderr) == creeps
    assert [f["kind"] for f in run.process.findings(at="made")] == ["reserve-creep"] * creeps
    lab.command("check", run.folder, status=FINE)


def test_cupy_free_lists_of_destroyed_streams(lab):
    run = lab.python("""
        import simcupy
        pool, cu = simcupy.Pool(), simcupy.driver
        streams = [cu.get("cuStreamCreate", 0) for _ in range(12)]
        for simcupy.local.ptr in streams:
            pool.malloc(40 * MIB)  # @made
            simtorch.zeros(1).item()
        for stream in streams[1:]:
            cu.call("cuStreamDestroy_v2", stream)
    """)
    assert parts(run.exact(), "cupy") == {"releasable": 480, "dead_stream": 440}
    assert "destroyed" in only(run.process.findings(at="made", kind="reserve-creep"))["summary"]
    assert "reuse" not in run.stderr


def test_rising_requests_are_told_though_their_segments_are_of_one_size(lab):
    run = lab.python("""
        import simcupy
        pool, cu = simcupy.Pool(), simcupy.driver
        simcupy.take = lambda size, take=simcupy.take: take(20 * MIB)
        for size in range(100, 130):
            pool.malloc(size << 16)
            simtorch.zeros(1).item()
    """)
    assert "getting larger" in only(run.process.findings(kind="reserve-creep"))["summary"]

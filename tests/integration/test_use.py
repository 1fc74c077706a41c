"""Which blocks a program still uses, and the finding for those that it does not."""

import textwrap

import pytest
from harness import FINE, MIB, only

SETUP = """
from simgpu import arguments
cu = simgpu.Driver({route!r})
cu.use()
kernel = cu.kernel("work", takes="4 8 24")
empty = cu.kernel("empty")
used = cu.alloc(100 * MIB)  # @used
spare = cu.alloc(100 * MIB)  # @spare
def run(step, steps=120):
    for _ in range(steps):
        cu.launch(empty)
        step()
def on(address, kernel=kernel, symbol="cuLaunchKernel", stream=0):
    cu.launch(kernel, symbol, arguments(1, address, wides()), stream)
def captured(address):
    stream = cu.get("cuStreamCreate", 0)
    cu.call("cuStreamBeginCapture_v2", stream, 0)
    on(address, stream=stream)
    graph = wides()
    cu.call("cuStreamEndCapture", stream, graph)
    return graph[0]
def built(*node):
    graph = cu.get("cuGraphCreate", 0)
    return graph, cu.get("cuGraphAddNode", graph, None, 0, wides(*node))
def instantiated(graph, flags=0):
    return cu.get("cuGraphInstantiateWithFlags", graph, flags)
def replay(graph):
    run(lambda: cu.call("cuGraphLaunch", graph, 0))
alive = []
def at(data):
    alive.append(wides(data) if isinstance(data, int) else data)
    return ctypes.addressof(alive[-1])
def launch_of(given):
    return kernel, 0, 0, 0, 0, at(given)
"""
KERNEL, COPY, MEMSET, CHILD, CONDITIONAL = 0, 1, 2, 4, 13


def trace(lab, source, route="dlsym", **options):
    return lab.python(SETUP.format(route=route) + textwrap.dedent(source), **options).process


def idle(process, *marks):
    return [only(process.sites(at=mark, category="live"))["idle_bytes"] for mark in marks]


NAMINGS = [
    "on(x)",
    "on(x + MIB - 1)",
    "on(x, symbol='cuLaunchKernel_ptsz')",
    "on(x, symbol='cuLaunchCooperativeKernel')",
    "cu.launch(kernel, given=arguments(1, 0, wides(0, 0, x + 4096)))",
    "cu.call('cuLaunchKernelEx', wides(), kernel, arguments(1, x, wides()), None)",
    "cu.call('cuLaunchKernelEx', wides(), kernel, 0, wides(1, at(wides(0, x)), 2, at(40)))",
    "cu.call('cuLaunchCooperativeKernelMultiDevice',"
    " wides(kernel, 0, 0, 0, 0, 0, at(arguments(1, x, wides()))), 1, 0)",
    "cu.call('cuMemcpyHtoD_v2', x, wides(), 8)",
    "cu.call('cuMemcpyHtoDAsync_v2_ptsz', x, wides(), 8, 0)",
    "cu.call('cuMemcpyDtoH_v2_ptds', wides(), x, 8)",
    "cu.call('cuMemcpyDtoDAsync_v2', used, x, 8, 0)",
    "cu.call('cuMemcpyAsync', used, x, 8, 0)",
    "cu.call('cuMemcpyHtoD_v2', used, x, 8)",
    "cu.call('cuMemcpyPeer', x, 0, used, 0, 8)",
    "cu.call('cuMemcpy2D_v2', wides(0, 0, 2, 0, x))",
    "cu.call('cuMemcpy3DAsync_v2', wides(0, 0, 0, 0, 2, 0, x), 0)",
    "cu.call('cuMemcpyBatchAsync_v2', wides(used, used), wides(used, x), wides(), 2, 0, 0, 0, 0)",
    "cu.call('cuMemsetD8_v2', x, 0, 8)",
    "cu.call('cuMemsetD2D32Async', x, 512, 0, 8, 8, 0)",
]


@pytest.mark.parametrize("route", ["exported", "dlsym", "resolver-last"])
def test_every_way_of_naming_a_block(lab, route):
    lines = [f"x{i} = cu.alloc(MIB)  # @way{i}" for i in range(len(NAMINGS))]
    lines += ["run(lambda: on(used))"]
    lines += [f"x = x{i}; {naming}" for i, naming in enumerate(NAMINGS)]
    process = trace(lab, "\n".join(lines), route)
    assert [way for i, way in enumerate(NAMINGS) if idle(process, f"way{i}") != [0]] == []
    assert idle(process, "used", "spare") == [0, 100 * MIB]


def test_word_that_only_lies_near_an_argument_or_a_block_names_nothing(lab):
    process = trace(
        lab,
        """
        short = cu.alloc(1000)  # @short
        given = arguments(spare, wides(short + 1000, spare), wides(0, 0, 0, spare))
        run(lambda: cu.launch(kernel, given=given))
        """,
    )
    assert idle(process, "spare", "short") == [100 * MIB, 1000]


def test_handle_that_is_reused_for_another_kernel(lab):
    run = lab.python(
        SETUP.format(route="dlsym")
        + textwrap.dedent("""
        handles = []
        for takes, given in [("8 8 8 8", (0, 0, 0, 0)), ("16", (wides(0, used),))] * 60:
            module = cu.get("cuModuleLoadData", f"kernel k 0 takes {takes}".encode())
            handles.append(cu.get("cuModuleGetFunction", module, b"k"))
            cu.launch(handles[-1], given=arguments(*given))
            cu.call("cuModuleUnload", module)
        fact("reused", bool(set(handles[::2]) & set(handles[1::2])))
        """)
    )
    assert run.facts["reused"]
    assert idle(run.process, "used", "spare") == [0, 100 * MIB]


def test_layout_is_asked_for_once(lab):
    source = "run(lambda: on(used)); fact('asked', cu.calls('cuFuncGetParamInfo'))"
    assert lab.python(SETUP.format(route="dlsym") + source).facts["asked"] == 4 + 1


def test_threads_that_outrun_the_ledger_lose_nothing(lab):
    process = trace(
        lab,
        """
        wide = cu.kernel("wide", takes="4000")
        blocks = [cu.alloc(4096) for _ in range(1200)]  # @many
        run(lambda: None, 3000)
        def work(share):
            cu.use()
            for block in share:
                cu.launch(wide, given=arguments((ctypes.c_uint64 * 500)(*[used] * 499, block)))
        for first in range(0, 1200, 400):
            shares = [blocks[at : at + 100] for at in range(first, first + 400, 100)]
            threads = [threading.Thread(target=work, args=(share,)) for share in shares]
            [thread.start() for thread in threads]
            [thread.join() for thread in threads]
        """,
    )
    assert idle(process, "many", "spare") == [0, 100 * MIB]


@pytest.mark.parametrize(
    "graph",
    [
        "captured(used)",
        f"built({KERNEL}, 0, *launch_of(arguments(1, used, wides())))[0]",
        f"built({COPY}, 0, 0, 0, 0, 0, 0, 0, 2, 0, used)[0]",
        f"built({MEMSET}, 0, used)[0]",
        f"built({CHILD}, 0, captured(used))[0]",
    ],
    ids=["captured", "kernel", "copy", "memset", "child"],
)
def test_replay_names_what_its_graph_does(lab, graph):
    process = trace(lab, f"never = instantiated(captured(spare)); replay(instantiated({graph}))")
    assert idle(process, "used", "spare") == [0, 100 * MIB]


@pytest.mark.parametrize(
    "update",
    [
        "cu.call('cuGraphExecUpdate_v2', ready, captured(used), wides())",
        "cu.call('cuGraphExecKernelNodeSetParams_v2', ready, node, wides(*launch_of(given)))",
        "cu.call('cuGraphExecMemsetNodeSetParams', ready, node, wides(used), 0)",
        "cu.call('cuGraphExecMemcpyNodeSetParams', ready, node, wides(0, 0, 0, 0, 2, 0, used), 0)",
        "cu.call('cuGraphExecChildGraphNodeSetParams', ready, node, captured(used))",
        f"cu.call('cuGraphExecNodeSetParams', ready, node, wides({MEMSET}, 0, used))",
    ],
    ids=["whole", "kernel", "memset", "copy", "child", "any"],
)
def test_updated_graph(lab, update):
    process = trace(
        lab,
        f"""
        graph, node = built({MEMSET}, 0, 0)
        ready = instantiated(graph)
        cu.call("cuGraphExecMemsetNodeSetParams", ready, node, wides(spare), 0)
        cu.call("cuGraphLaunch", ready, 0)
        given = arguments(1, used, wides())
        {update}
        replay(ready)
        cu.call("cuGraphExecDestroy", ready)
        """,
    )
    assert idle(process, "used", "spare") == [0, 100 * MIB]


@pytest.mark.parametrize(
    "escape",
    [
        "cu.call('cuIpcGetMemHandle', wides(), used)",
        "cu.call('cuPointerSetAttribute', wides(1), 6, used + 512)",
        "cu.call('cuMemcpyHtoD_v2', cu.alloc(512), wides(0, used + 512), 16)",
        "cu.call('cuMemcpy', cu.alloc(MIB), (ctypes.c_uint64 * 9000)(*[used] * 9000), 72000)",
        "cu.get('cuTexObjectCreate', wides(2, used), wides(), None)",
        "instantiated(captured(used), flags=4)",
    ],
    ids=["ipc", "network", "pointers", "many-pointers", "texture", "device-graph"],
)
def test_block_that_can_be_used_unseen_is_unknown(lab, escape):
    process = trace(lab, f"{escape}; run(lambda: None)")
    assert idle(process, "used", "spare") == [None, 100 * MIB]


def test_sharing_a_segment_covers_its_later_tensors(lab):
    process = trace(
        lab,
        """
        first = simtorch.zeros(1000)  # @first
        cu.call("cuIpcGetMemHandle", wides(), first.data_ptr())
        second = simtorch.zeros(1000)  # @second
        apart = simtorch.zeros(4 * MIB)  # @apart
        run(lambda: None)
        """,
    )
    assert idle(process, "first", "second", "apart") == [None, None, 16 * MIB]


@pytest.mark.parametrize(
    "work",
    [
        "cu.launch(cu.kernel('ncclDevKernel_AllReduce', takes='8'), given=arguments(7))",
        "cu.call('cuLaunchGrid', kernel, 1, 1)",
        f"cu.call('cuGraphLaunch', instantiated(built({CONDITIONAL})[0]), 0)",
    ],
    ids=["nccl", "legacy", "conditional"],
)
def test_unreadable_work_leaves_the_unnamed_unknown(lab, work):
    assert idle(trace(lab, f"run(lambda: on(used)); {work}"), "used", "spare") == [0, None]
    assert idle(trace(lab, f"{work}; run(lambda: on(used))"), "used", "spare") == [0, 100 * MIB]


def test_collective_that_shows_its_buffers_hides_nothing(lab):
    process = trace(lab, "nccl = cu.kernel('ncclKernel', takes='4 8'); run(lambda: on(used, nccl))")
    assert idle(process, "used", "spare") == [0, 100 * MIB]


def test_old_driver_knows_nothing(lab):
    process = trace(lab, "run(lambda: on(used))", old_driver=True)
    assert idle(process, "used", "spare") == [None, None]
    assert process.findings() == []


def test_pages_and_arrays_are_unknown(lab):
    process = trace(
        lab,
        """
        page = cu.get("cuMemCreate", 2 * MIB, location(0), 0)  # @page
        cu.call("cuMemMap", cu.get("cuMemAddressReserve", 2 * MIB, 0, 0, 0), 2 * MIB, 0, page, 0)
        cu.get("cuArrayCreate_v2", wides(1000, 500, 1 | 4 << 32))  # @array
        run(lambda: on(used))
        """,
    )
    assert idle(process, "page", "array") == [None, None]


TRAINING = """
weights = simtorch.zeros(20 * MIB)  # @weights
seldom = simtorch.zeros(20 * MIB)  # @seldom
checkpoint = {"layers": [simtorch.zeros(5 * MIB) for _ in range(4)]}  # @checkpoint
data = [simtorch.zeros(MIB // 4) for _ in range(400)]  # @data
for step, batch in enumerate(data):
    for _ in range(6):
        (weights * batch).sum().item()
    if step % 100 == 0:
        seldom.sum()
"""


@pytest.mark.parametrize("setting", ["", "expandable_segments:True", "backend:cudaMallocAsync"])
def test_checkpoint_left_behind_is_advice_with_its_holder(lab, setting):
    run = lab.python(TRAINING, env={"PYTORCH_CUDA_ALLOC_CONF": setting})
    assert idle(run.process, "weights", "seldom", "checkpoint") == [0, 0, 80 * MIB]
    finding = only(run.process.findings())
    assert finding == only(run.process.findings(at="checkpoint", kind="idle", bytes=80 * MIB))
    assert "checkpoint['layers']" in finding["held_by"]
    assert "4 tensors that nothing used in the last 99% of the run" in " ".join(run.stderr.split())
    lab.command("check", run.folder, status=FINE)


def test_use_of_an_address_is_not_credited_to_its_next_tensor(lab):
    run = lab.python("""
        for _ in range(20):
            simtorch.zeros(20 * MIB)
        left = simtorch.empty(20 * MIB)  # @left
        for _ in range(200):
            simtorch.zeros(10)
        fresh = simtorch.empty(10)  # @fresh
    """)
    assert idle(run.process, "left", "fresh") == [80 * MIB, 0]


def test_layers_that_a_first_pass_has_not_reached_are_no_finding(lab):
    run = lab.python("""
        layers = [simtorch.empty(MIB) for _ in range(100)]
        for layer in layers[:50]:
            for _ in range(5):
                layer.sum()
    """)
    assert run.process.findings() == []


def test_program_that_has_not_begun_has_no_idle_finding(lab):
    run = lab.python("""
        first = simtorch.zeros(20 * MIB)
        second = [simtorch.empty(1000) for _ in range(500)]
    """)
    assert run.process.findings() == []

"""piling_reserve.py CASE [mended]: reserve piles up in one way, unless the fix is applied."""

import contextlib
import sys

MIB = 1 << 20
case, mended = sys.argv[1], sys.argv[2:]

if case == "cupy-streams":
    import cupy

    streams = [cupy.cuda.Stream() for _ in range(1 if mended else 16)]
    for job in range(16):
        with streams[job % len(streams)]:
            float(cupy.ones(16 * MIB, "float32").sum())
    sys.exit()

import torch  # noqa: E402


def work(mib):
    return torch.ones(mib * MIB // 4, device="cuda").sum()


work(1).item()
if case == "sizes":
    for mib in sorted(range(20, 100, 4), reverse=bool(mended)):
        work(mib).item()
elif case == "streams":
    streams = [torch.cuda.Stream() for _ in range(1 if mended else 16)]
    for job in range(16):
        with torch.cuda.stream(streams[job % len(streams)]):
            work(64).item()
elif case == "failures":
    for _ in range(8):
        with contextlib.suppress(Exception), torch.cuda.graph(torch.cuda.CUDAGraph()):
            work(64) if mended else work(64).item()
elif case == "graphs":
    graphs = []
    pool = torch.cuda.graph_pool_handle() if mended == ["pool"] else None
    for _ in range(20):
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=pool):
            work(48)
        graph.replay()
        graphs = [graph] if mended == ["delete"] else [*graphs, graph]
elif case == "pools":
    pools = []
    for _ in range(12):
        if not (mended and pools):
            pools.append(torch.cuda.MemPool())
        with torch.cuda.use_mem_pool(pools[-1]):
            work(64).item()

"""torch.cuda.graph in each mode, with every kind of snapshot taken in the middle of the capture."""

import snapshots
import torch


def capture(mode):
    source = torch.arange(1024, device="cuda")
    kept = []
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode=mode):
        doubled = source * 2
        snapshots.every_kind(lambda: kept.append(doubled + 1))
        total = kept[0].sum()
    source += 1
    graph.replay()
    assert total.item() == 1024 * 1025 + 1024
    print(mode, total.item())


for mode in ("global", "thread_local", "relaxed"):
    capture(mode)

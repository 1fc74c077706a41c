"""PyTorch's profiler and its memory recorder, at once, see the same with the tracer as without."""

import collections

import snapshots
import torch

torch.ones(1, device="cuda")
torch.cuda.memory._record_memory_history(stacks="all")
kept = []
with torch.profiler.profile(profile_memory=True, with_stack=True) as profile:
    for _ in range(10):
        kept.append(torch.ones(1 << 20, device="cuda") * 2)
    snapshots.every_kind(lambda: kept.append(torch.ones(1 << 20, device="cuda")))
    torch.cuda.synchronize()

held = sum(event.self_device_memory_usage for event in profile.key_averages())
kernels = sum(event.device_type == torch.autograd.DeviceType.CUDA for event in profile.events())
assert held == 11 * (4 << 20)
assert kernels
print("profiler", held, kernels)

trace = torch.cuda.memory._snapshot()["device_traces"][0]
lines = collections.Counter(
    (entry["action"], frame["line"])
    for entry in trace
    for frame in entry["frames"]
    if frame["filename"] == __file__ and entry["action"] == "alloc"
)
assert lines
print("recorder", sorted(lines.items()))
print("allocator", torch.cuda.memory_allocated(), torch.cuda.memory_reserved())

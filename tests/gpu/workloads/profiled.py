"""PyTorch's profiler and its memory recorder still see every allocation."""

# expect: passes
import torch

torch.cuda.memory._record_memory_history()
with torch.profiler.profile(profile_memory=True) as profile:
    kept = torch.ones(1 << 20, device="cuda")  # expect: site tensor
    torch.cuda.synchronize()
events = profile.key_averages()
assert sum(event.self_device_memory_usage for event in events) == 4 << 20
assert any(event.device_type == torch.autograd.DeviceType.CUDA for event in events)
assert any(e["action"] == "alloc" for e in torch.cuda.memory._snapshot()["device_traces"][0])

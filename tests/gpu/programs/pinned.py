"""Pins a little more than a power of two, and drops a larger buffer."""

import torch

torch.zeros(1, device="cuda")
kept = torch.empty(33 << 20, dtype=torch.uint8, pin_memory=True)  # @kept
torch.empty(64 << 20, dtype=torch.uint8, pin_memory=True)
before = torch.cuda.host_memory_stats()["allocated_bytes.current"]
torch._C._host_emptyCache()
print("fact emptied", before - torch.cuda.host_memory_stats()["allocated_bytes.current"])

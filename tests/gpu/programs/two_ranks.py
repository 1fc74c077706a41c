"""Data-parallel training under torchrun. Every rank leaks, and rank 1 has a second leak."""

import torch
import torch.distributed as dist

# NCCL refuses two ranks on one GPU.
dist.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(512, 512).cuda())
outputs, batches = [], []
for _ in range(60):
    batch = torch.randn(128, 512, device="cuda")
    output = model(batch)
    output.square().mean().backward()
    outputs.append(output.detach())
    if dist.get_rank() == 1:
        batches.append(batch.clone())
dist.destroy_process_group()

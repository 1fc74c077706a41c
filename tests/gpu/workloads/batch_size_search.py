"""Halves the batch until it fits, failing on purpose."""

# expect: passes
import torch

torch.cuda.set_per_process_memory_fraction(2**30 / torch.cuda.get_device_properties(0).total_memory)
model = torch.nn.Linear(1024, 1024).cuda()
for power in range(26, 0, -1):
    try:
        model(torch.zeros(2**power, 1024, device="cuda"))  # expect: finding out-of-memory
        break
    except torch.OutOfMemoryError:
        continue

"""Every batch is prepared on the GPU first, and one short pass over them follows."""

# expect: passes
import torch

batches = [torch.randn(128, 512).cuda().clamp(-2, 2).half() for _ in range(300)]
model = torch.nn.Linear(512, 10).cuda().half()
with torch.no_grad():
    print(sum(model(batch).mean().item() for batch in batches))

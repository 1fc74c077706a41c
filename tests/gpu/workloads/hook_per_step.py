"""A hook is added on every step and never removed, and its closure holds the batch."""

# expect: fails
# expect: held-by _forward_hooks
import torch

model = torch.nn.Linear(512, 8).cuda()


def watch(batch):
    model.register_forward_hook(lambda *_: None if len(batch) else 0)


for _ in range(70):
    batch = torch.randn(256, 512, device="cuda")  # expect: finding growing
    watch(batch)
    model(batch).sum().backward()

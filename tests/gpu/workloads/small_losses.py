"""Each step's loss is kept as a tensor, which comes to less than the gate's threshold."""

# expect: passes
import torch

model = torch.nn.Linear(256, 1).cuda()
losses = []
for _ in range(300):
    loss = model(torch.randn(64, 256, device="cuda")).square().mean()  # expect: finding growing
    loss.backward()
    losses.append(loss.detach())

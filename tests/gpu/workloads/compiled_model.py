"""torch.compile with CUDA graphs, which captures while checkpoints are being taken."""

# expect: passes
import torch

model = torch.nn.Sequential(torch.nn.Linear(512, 512), torch.nn.GELU()).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
compiled = torch.compile(model, mode="reduce-overhead")
for _ in range(100):
    compiled(torch.randn(64, 512, device="cuda")).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()

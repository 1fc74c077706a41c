"""Each epoch's evaluation collects its outputs, and the next one drops them."""

# expect: passes
import torch

model = torch.nn.Linear(512, 512).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for _ in range(4):
    for _ in range(20):
        model(torch.randn(64, 512, device="cuda")).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
    outputs = []
    with torch.no_grad():
        for _ in range(50):
            outputs.append(model(torch.randn(256, 512, device="cuda")))

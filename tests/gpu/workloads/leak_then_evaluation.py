"""Training leaks, and a final evaluation follows it."""

# expect: fails
import torch

model = torch.nn.Sequential(torch.nn.Linear(512, 512), torch.nn.Linear(512, 512)).cuda()
optimizer = torch.optim.Adam(model.parameters())
outputs = []
for _ in range(150):
    output = model(torch.randn(64, 512, device="cuda"))  # expect: finding growing
    output.square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
    outputs.append(output.detach())
with torch.no_grad():
    print(sum(model(torch.randn(64, 512, device="cuda")).mean().item() for _ in range(60)))

"""A copy of the weights is kept after each of six epochs."""

# expect: fails
# expect: held-by best
import copy

import torch

model = torch.nn.Sequential(*[torch.nn.Linear(512, 512) for _ in range(4)]).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
best = []
for _ in range(6):
    for _ in range(40):
        model(torch.randn(64, 512, device="cuda")).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
    best.append(copy.deepcopy(model.state_dict()))  # expect: finding growing

"""Each trial builds a wider model than the last, trains it and drops it."""

# expect: passes
import torch
from torch import nn


def trial(width):
    model = nn.Sequential(nn.Linear(256, width), nn.Tanh(), nn.Linear(width, 256)).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(20):
        loss = model(torch.randn(64, 256, device="cuda")).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    return loss.item()


scores = [trial(width) for width in range(512, 6144, 512)]

"""Convolutions on images of many sizes, with cuDNN trying algorithms for each."""

# expect: passes
import random

import torch
from torch import nn

torch.backends.cudnn.benchmark = True
random.seed(3)
model = nn.Sequential(
    nn.Conv2d(3, 32, 3), nn.BatchNorm2d(32), nn.ReLU(), nn.Conv2d(32, 32, 3)
).cuda()
optimizer = torch.optim.Adam(model.parameters())
for _ in range(120):
    side = random.choice(range(64, 224, 16))
    model(torch.randn(random.choice((4, 8)), 3, side, side, device="cuda")).mean().backward()
    optimizer.step()
    optimizer.zero_grad()

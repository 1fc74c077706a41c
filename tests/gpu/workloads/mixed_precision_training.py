"""Loader workers, autocast, accumulation, recomputation, an averaged model and a best copy."""

# expect: passes
import copy

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint_sequential

data = torch.utils.data.DataLoader(torch.randn(2048, 512), 64, num_workers=2, pin_memory=True)
model = nn.Sequential(*(nn.Sequential(nn.Linear(512, 512), nn.GELU()) for _ in range(8))).cuda()
average = torch.optim.swa_utils.AveragedModel(model)
optimizer = torch.optim.AdamW(model.parameters(), fused=True)
scaler = torch.amp.GradScaler()
for _ in range(5):
    for step, batch in enumerate(data):
        with torch.autocast("cuda"):
            output = checkpoint_sequential(model, 4, batch.cuda(), use_reentrant=False)
        scaler.scale(output.square().mean()).backward()
        if step % 4 == 3:
            scaler.step(optimizer)
            scaler.update()
            optimizer.zero_grad()
            average.update_parameters(model)
    best = copy.deepcopy(model.state_dict())

"""A mask is cached for each of a fixed set of lengths, and a workspace grows to the longest."""

# expect: passes
import random

import torch

random.seed(1)
masks = {}
workspace = torch.empty(0, device="cuda")
for _ in range(500):
    length = 16 * random.randint(1, 60)
    if length not in masks:
        masks[length] = torch.ones(length, length, device="cuda").tril()
    if len(workspace) < length * 4096:
        workspace = torch.empty(length * 4096, device="cuda")
    (torch.randn(length, length, device="cuda") * masks[length]).softmax(-1)

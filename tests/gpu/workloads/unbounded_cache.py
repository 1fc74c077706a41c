"""A memoized function is keyed by tensors, which never compare equal."""

# expect: fails
# expect: held-by normalise
import functools

import torch


@functools.cache
def normalise(batch):
    return batch / batch.norm()  # expect: finding growing


for _ in range(80):
    normalise(torch.randn(256, 256, device="cuda")).sum().item()

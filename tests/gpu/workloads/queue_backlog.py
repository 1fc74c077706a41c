"""A producer is faster than its consumer, so the queue between them grows."""

# expect: fails
# expect: held-by backlog
import queue

import torch

backlog = queue.Queue()
for step in range(300):
    backlog.put(torch.randn(256, 256, device="cuda").relu())  # expect: finding growing
    if step % 4:
        backlog.get().sum().item()

"""A pool's spawned worker leaks, and is ended with SIGTERM."""

# expect: fails
# expect: held-by seen
import multiprocessing

import torch

seen = []


def work(_):
    seen.append(torch.randn(512, 512, device="cuda").relu())  # expect: finding growing
    return seen[-1].sum().item()


if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.map(work, range(60))

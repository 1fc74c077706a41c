"""workspaces.py [benchmark|disabled]: a convolution and a product, which borrow from the pool."""

import sys

import torch

torch.cuda.set_per_process_memory_fraction((4 << 30) / torch.cuda.mem_get_info()[1])
torch.backends.cudnn.benchmark = "benchmark" in sys.argv
torch.backends.cudnn.enabled = "disabled" not in sys.argv
square = torch.ones(512, 512, device="cuda")
square @ square
layer = torch.nn.Conv2d(256, 256, 7, padding=3).cuda()
layer(torch.ones(16, 256, 56, 56, device="cuda")).mean().backward()

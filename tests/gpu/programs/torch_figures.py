import torch
from figures import compare, of_torch

blocks = [torch.ones(size << 18, device="cuda") for size in (1, 3, 30, 100, 7, 64, 64, 2)]
compare("filled", torch=of_torch(torch))
small = [torch.ones(size, device="cuda") for size in (1, 1000, 77777)]
square = torch.randn(1024, 1024, device="cuda", requires_grad=True)
(square @ square).sum().backward()
compare("backward", torch=of_torch(torch))
del blocks[::2], blocks[1]
compare("holes", torch=of_torch(torch))
torch.cuda.empty_cache()
compare("emptied", torch=of_torch(torch))

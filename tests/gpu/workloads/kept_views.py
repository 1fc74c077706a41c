"""One row of each output is kept, and with it the whole output."""

# expect: fails
# expect: held-by firsts
import torch

firsts = []
weights = torch.randn(1024, 1024, device="cuda")
for _ in range(60):
    output = torch.randn(1024, 1024, device="cuda") @ weights  # expect: finding growing
    firsts.append(output[0])

"""A recurrent state is carried from batch to batch without being detached."""

# expect: fails
# expect: held-by state
import torch

cell = torch.nn.GRUCell(256, 256).cuda()
state = torch.zeros(64, 256, device="cuda")
for _ in range(200):
    state = cell(torch.randn(64, 256, device="cuda"), state)  # expect: finding growing
    state.sum().item()

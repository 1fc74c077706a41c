"""One tensor is replaced by a larger one on every step."""

# expect: fails
# expect: held-by predictions
import torch

model = torch.nn.Linear(256, 512).cuda()
predictions = torch.empty(0, 512, device="cuda")
with torch.no_grad():
    for _ in range(120):
        output = model(torch.randn(64, 256, device="cuda"))
        predictions = torch.cat([predictions, output])  # expect: finding growing

"""A resumed run keeps the checkpoint that it loaded. A tensor that is seldom used is not idle."""

# expect: passes
# expect: held-by checkpoint
import io

import torch

model = torch.nn.Sequential(*(torch.nn.Linear(2048, 2048) for _ in range(6)))
file = io.BytesIO()
torch.save(model.state_dict(), file)
file.seek(0)
model.cuda()  # expect: in-use
checkpoint = torch.load(file, map_location="cuda")  # expect: finding idle
model.load_state_dict(checkpoint)
held_out = torch.randn(16384, 2048, device="cuda")  # expect: in-use
optimizer = torch.optim.AdamW(model.parameters(), fused=True)
for step in range(210):
    optimizer.zero_grad()
    model(torch.randn(16, 2048, device="cuda")).square().mean().backward()
    optimizer.step()  # expect: in-use
    if step % 100 == 0:
        held_out[-8:].sum().item()

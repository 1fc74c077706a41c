"""A policy keeps its graphs for one episode. Episodes get longer as it learns."""

# expect: passes
import torch

policy = torch.nn.Sequential(torch.nn.Linear(2048, 2048), torch.nn.Linear(2048, 4)).cuda()
optimizer = torch.optim.SGD(policy.parameters(), lr=1e-4)
for episode in range(14):
    chances = []
    for _ in range(10 + 4 * episode):
        chances.append(policy(torch.randn(16, 2048, device="cuda")).log_softmax(1)[0, 0])
    torch.stack(chances).sum().backward()
    optimizer.step()
    optimizer.zero_grad()

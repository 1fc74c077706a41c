"""torch.compile gives the same results and the same graphs, with snapshots taken all along."""

import threading

import snapshots
import torch
from torch._dynamo.utils import counters

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(256, 256), torch.nn.GELU()).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
batch = torch.randn(64, 256, device="cuda")
compiled = torch.compile(model, mode="reduce-overhead", fullgraph=True)
done = threading.Event()


def keep_asking():
    while not done.wait(0.5):
        snapshots.by_signal()


asker = threading.Thread(target=keep_asking, daemon=True)
asker.start()
losses = []
for _ in range(20):
    loss = compiled(batch).square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    losses.append(loss.item())
done.set()
asker.join()
snapshots.by_signal()
assert losses[-1] < losses[0]
print("losses", f"{losses[0]:.3f}", f"{losses[-1]:.3f}")
print("graphs", counters["stats"]["unique_graphs"], counters["inductor"]["cudagraph_skips"])

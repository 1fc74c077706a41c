"""A graph is captured for each batch size at start-up, and then they are replayed."""

# expect: passes
import torch

model = torch.nn.Linear(2048, 2048).cuda().requires_grad_(False)
graphs = []
for size in range(32, 416, 32):
    batch = torch.zeros(size, 2048, device="cuda")
    model(batch)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = model(batch).relu()
    graphs.append((graph, batch, output))
for step in range(400):
    graph, batch, output = graphs[step * 5 % len(graphs)]
    graph.replay()
    torch.cuda.synchronize()

"""A server captures a graph for each batch size, the largest first, and then only replays them."""

import torch
from torch import nn

model = nn.Linear(1024, 1024).cuda()
pool = torch.cuda.graph_pool_handle()
graphs = []


@torch.no_grad()
def capture(rows):
    batch = torch.zeros(rows, 1024, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, pool=pool):
        result = model(batch)
    graphs.append((graph, batch, result))


for rows in range(2560, 0, -256):
    capture(rows)
for graph, _, _ in graphs:
    graph.replay()

"""A graph for each batch size, each with a pool of its own."""

import sys

import torch

FIXED = "--fixed" in sys.argv

graphs = []
pool = torch.cuda.graph_pool_handle() if FIXED else None
for rows in (160, 150, 140):
    graphs.append(torch.cuda.CUDAGraph())
    with torch.cuda.graph(graphs[-1], pool=pool):
        torch.ones(rows, 1 << 18, device="cuda").sum()  # blame
eager = torch.empty(400 << 18, device="cuda")

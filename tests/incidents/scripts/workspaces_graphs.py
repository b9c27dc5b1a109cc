"""A new stream for each captured graph."""

import sys

import torch

FIXED = "--fixed" in sys.argv

weights = torch.randn(256, 256, device="cuda")
graphs = []
stream = torch.cuda.Stream()
for _ in range(8):
    graphs.append(torch.cuda.CUDAGraph())
    with torch.cuda.graph(graphs[-1], stream=stream if FIXED else torch.cuda.Stream()):
        (weights @ weights).sum()  # blame

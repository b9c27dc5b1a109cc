"""The cache fits, and then there is no room to capture a graph."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

model = nn.Sequential(nn.Linear(1024, 8192), nn.ReLU(), nn.Linear(8192, 1024)).cuda()
cache = torch.empty((200 if FIXED else 500) << 18, device="cuda")
batch = torch.randn(4096, 1024, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.no_grad(), torch.cuda.graph(graph):
    output = model(batch)  # blame

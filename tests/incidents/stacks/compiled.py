"""torch.compile, with a backend that needs no compiled kernel. The argument is as in sharded.py."""

import sys

import torch
from torch import nn

layers = nn.Sequential(nn.Linear(256, 1024), nn.ReLU(), nn.Linear(1024, 4096)).cuda()
model = torch.compile(layers, backend="aot_eager")
optimizer = torch.optim.AdamW(model.parameters())
seen = []
for _ in range(60 if sys.argv[1] == "leak" else 12):
    output = model(torch.randn(1024, 256, device="cuda"))  # blame leak
    output.sum().backward()
    optimizer.step()
    optimizer.zero_grad()
    if sys.argv[1] == "leak":
        seen.append(output.detach())

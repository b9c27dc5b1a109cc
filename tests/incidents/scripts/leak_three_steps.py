"""A leak so large that it fails after three steps."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

model = nn.Linear(512, 16384, device="cuda")
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
kept = []
for _ in range(10):
    output = model(torch.randn(4096, 512, device="cuda"))
    output.sum().backward()
    optimizer.step()
    optimizer.zero_grad()
    if not FIXED:
        kept.append(torch.stack([output.detach(), output.detach()]))  # blame

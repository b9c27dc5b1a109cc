"""The batch is too large for the first forward pass."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

layers = [each for _ in range(16) for each in (nn.Linear(1024, 1024), nn.ReLU())]
model = nn.Sequential(*layers).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(6):
    batch = torch.randn(512 if FIXED else 16384, 1024, device="cuda")
    model(batch).sum().backward()  # blame
    optimizer.step()

"""Each batch is a little larger than the blocks that the last one left in the cache."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

model = nn.Sequential(nn.Linear(256, 4096), nn.ReLU(), nn.Linear(4096, 256)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for step in range(24):
    rows = 2048 if FIXED else 10000 + 128 * step
    model(torch.randn(rows, 256, device="cuda")).sum().backward()
    optimizer.step()
    optimizer.zero_grad()

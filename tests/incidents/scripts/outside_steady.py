"""A library takes most of the GPU before training starts."""

import sys

import torch
from library import allocate
from torch import nn

FIXED = "--fixed" in sys.argv

torch.zeros(1, device="cuda")
allocate((20 if FIXED else 560) << 20)
model = nn.Sequential(nn.Linear(1024, 4096), nn.ReLU(), nn.Linear(4096, 1024)).cuda()
optimizer = torch.optim.Adam(model.parameters())
for _ in range(5):
    model(torch.randn(2048, 1024, device="cuda")).sum().backward()
    optimizer.step()

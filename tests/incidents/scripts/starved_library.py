"""A library asks the driver while PyTorch sits on its cache."""

import sys

import torch
from library import allocate
from torch import nn

FIXED = "--fixed" in sys.argv

model = nn.Sequential(nn.Linear(512, 4096), nn.ReLU(), nn.Linear(4096, 512)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(4):
    model(torch.randn(8192, 512, device="cuda")).sum().backward()
    optimizer.step()
if FIXED:
    torch.cuda.empty_cache()
allocate(400 << 20)

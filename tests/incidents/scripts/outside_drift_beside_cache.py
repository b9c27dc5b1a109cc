"""A decoder never frees its frames, and fails while PyTorch has idle cache."""

import sys

import torch
from library import allocate
from torch import nn

FIXED = "--fixed" in sys.argv

model = nn.Linear(1024, 1024).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for step in range(30):
    model(torch.randn(32768, 1024, device="cuda")).sum().backward()
    optimizer.step()
    if step == 0 or not FIXED:
        allocate(24 << 20)

"""A library is set up again in every step, and never frees."""

import sys

import torch
from library import allocate
from torch import nn

FIXED = "--fixed" in sys.argv

model = nn.Linear(1024, 1024).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for step in range(30):
    model(torch.randn(256, 1024, device="cuda")).sum().backward()
    optimizer.step()
    if step == 0 or not FIXED:
        allocate(20 << 20)
report = torch.empty(200 << 18, device="cuda")

"""Experts get their gradients and state only when they are first chosen."""

import random

import torch
from torch import nn

chance = random.Random(0)
experts = nn.ModuleList(nn.Linear(1024, 1024, device="cuda") for _ in range(24))
optimizer = torch.optim.Adam(experts.parameters())
for _ in range(40):
    chance.choice(experts)(torch.randn(64, 1024, device="cuda")).sum().backward()
    optimizer.step()
    optimizer.zero_grad()

"""Adds up a second loss that backward never goes through."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

model = nn.Linear(512, 512).cuda()
probe = nn.Sequential(nn.Linear(512, 2048), nn.Tanh(), nn.Linear(2048, 2048), nn.Tanh()).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
total = 0
for _ in range(60):
    batch = torch.randn(1024, 512, device="cuda")
    model(batch).sum().backward()
    optimizer.step()
    score = probe(batch).mean()  # blame
    total += score.detach() if FIXED else score

"""Keeps a copy of the weights every twelfth step."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

model = nn.Linear(1024, 1024).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
best = {}
for step in range(70):
    model(torch.randn(64, 1024, device="cuda")).sum().backward()
    optimizer.step()
    if step % 12 == 11:
        best[0 if FIXED else step] = model.weight.detach().clone()  # blame

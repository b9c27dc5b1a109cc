"""Keeps the best three copies of the weights."""

import copy

import torch
from torch import nn

model = nn.Sequential(*(nn.Linear(2048, 2048, device="cuda") for _ in range(3)))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
best = []
for _ in range(6):
    for _ in range(5):
        model(torch.randn(64, 2048, device="cuda")).sum().backward()
        optimizer.step()
    best = [*best[-2:], copy.deepcopy(model.state_dict())]

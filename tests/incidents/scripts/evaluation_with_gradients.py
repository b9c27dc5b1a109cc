"""Validates without no_grad, and collects the losses."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

model = nn.Sequential(nn.Linear(256, 2048), nn.ReLU(), nn.Linear(2048, 2048), nn.ReLU()).cuda()
optimizer = torch.optim.Adam(model.parameters())


def validate():
    losses = []
    for _ in range(50):
        batch = torch.randn(1024, 256, device="cuda")
        losses.append(model(batch).mean())  # blame
    return torch.stack(losses).mean()


for _ in range(3):
    for _ in range(6):
        model(torch.randn(1024, 256, device="cuda")).mean().backward()
        optimizer.step()
        optimizer.zero_grad()
    with torch.set_grad_enabled(not FIXED):
        validate()

"""Validates on the whole set at once, with gradients on."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

layers = [each for _ in range(12) for each in (nn.Linear(512, 512), nn.ReLU())]
model = nn.Sequential(*layers).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(8):
    model(torch.randn(256, 512, device="cuda")).mean().backward()
    optimizer.step()
held_out = torch.randn(40_000, 512, device="cuda")
with torch.set_grad_enabled(not FIXED):
    model(held_out).mean()  # blame

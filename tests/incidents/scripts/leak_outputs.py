"""Keeps each batch's logits for a metric."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

model = nn.Sequential(nn.Linear(256, 512), nn.ReLU(), nn.Linear(512, 4096)).cuda()
optimizer = torch.optim.AdamW(model.parameters())
seen = []
for _ in range(80):
    logits = model(torch.randn(1024, 256, device="cuda"))
    logits.square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
    if not FIXED:
        seen.append(logits.detach().clone())  # blame

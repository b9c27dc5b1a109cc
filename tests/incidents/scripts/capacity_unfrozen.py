"""Trains a head, and then unfreezes the whole model."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

body = nn.Sequential(*(nn.Linear(4096, 4096, device="cuda") for _ in range(8))).requires_grad_(
    False
)
head = nn.Linear(4096, 10, device="cuda")
optimizer = torch.optim.Adam([*body.parameters(), *head.parameters()])
for step in range(20):
    if step == 10 and not FIXED:
        body.requires_grad_(True)
    head(body(torch.randn(64, 4096, device="cuda"))).sum().backward()
    optimizer.step()  # blame
    optimizer.zero_grad()

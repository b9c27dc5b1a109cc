"""It fits with SGD, and Adam's state does not."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

model = nn.Sequential(*(nn.Linear(2048, 2048, device="cuda") for _ in range(12)))
optimizer = (torch.optim.SGD if FIXED else torch.optim.Adam)(model.parameters(), lr=0.1)
for _ in range(6):
    model(torch.randn(64, 2048, device="cuda")).sum().backward()
    optimizer.step()  # blame
    optimizer.zero_grad()

"""Adam's state is half made when the GPU fills."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

model = nn.Sequential(*(nn.Linear(1200, 1200, device="cuda") for _ in range(8 if FIXED else 40)))
optimizer = torch.optim.Adam(model.parameters())
for _ in range(3):
    model(torch.randn(64, 1200, device="cuda")).sum().backward()
    optimizer.step()  # blame

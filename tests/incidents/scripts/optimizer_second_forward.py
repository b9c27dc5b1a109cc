"""The first step passes, and the second forward has Adam's state beside it."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

layers = [each for _ in range(6) for each in (nn.Linear(2048, 2048, device="cuda"), nn.ReLU())]
model = nn.Sequential(*layers)
optimizer = torch.optim.Adam(model.parameters(), foreach=False)
for _ in range(5):
    batch = torch.randn(1024 if FIXED else 6144, 2048, device="cuda")
    model(batch).sum().backward()  # blame
    optimizer.step()
    optimizer.zero_grad()

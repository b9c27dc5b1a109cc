"""A bank of negatives that is never cut to size."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

model = nn.Linear(256, 1024).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
bank = torch.zeros(0, 1024, device="cuda")
for _ in range(40):
    features = model(torch.randn(512, 256, device="cuda"))
    features.sum().backward()
    optimizer.step()
    bank = torch.cat([bank[-4096:] if FIXED else bank, features.detach()])  # blame

"""A cap that was meant for a shared GPU."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

torch.cuda.set_per_process_memory_fraction(0.6 if FIXED else 0.2)
model = nn.Sequential(nn.Linear(1024, 4096), nn.ReLU(), nn.Linear(4096, 1024)).cuda()
optimizer = torch.optim.Adam(model.parameters())
for _ in range(5):
    model(torch.randn(4096, 1024, device="cuda")).sum().backward()
    optimizer.step()

"""A job that all but fills the GPU, and a leak that takes the rest."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

model = nn.Linear(1024, 1024).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
free, _ = torch.cuda.mem_get_info()
table = torch.empty(free - (250 << 20), dtype=torch.uint8, device="cuda")
kept = []
for _ in range(100):
    model(torch.randn(1024, 1024, device="cuda")).mean().backward()
    optimizer.step()
    if not FIXED:
        kept.append(torch.empty(1 << 20, device="cuda"))  # blame

"""An evaluation fits before training, which then settles in the segment that it left."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv


def evaluate():
    torch.empty(12000, 12000, device="cuda").sum()
    if FIXED:
        torch.cuda.empty_cache()


model = nn.Linear(2048, 2048).cuda()
optimizer = torch.optim.Adam(model.parameters())
evaluate()
for _ in range(6):
    model(torch.randn(256, 2048, device="cuda")).sum().backward()
    optimizer.step()  # blame
    optimizer.zero_grad()
evaluate()

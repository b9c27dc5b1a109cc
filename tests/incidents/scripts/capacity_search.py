"""Doubles the batch until it fails, then trains with the last that fitted."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

model = nn.Sequential(*(m for _ in range(6) for m in (nn.Linear(1024, 1024), nn.ReLU()))).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)


def step(size):
    model(torch.randn(size, 1024, device="cuda")).sum().backward()  # blame
    optimizer.step()
    optimizer.zero_grad()


size = 512
while not FIXED:
    try:
        step(2 * size)
    except torch.cuda.OutOfMemoryError:
        break
    size *= 2
torch.cuda.empty_cache()
for _ in range(10):
    step(size)

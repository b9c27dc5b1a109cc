"""A garbage length is caught, and the job goes on."""

import contextlib
import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

model = nn.Linear(64, 64).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for step in range(10):
    length = 1 << 50 if step == 4 and not FIXED else 64
    with contextlib.suppress(torch.cuda.OutOfMemoryError):
        received = torch.empty(length, 64, device="cuda")  # blame
    model(received).sum().backward()
    optimizer.step()

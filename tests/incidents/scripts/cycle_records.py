"""Each step's record refers to itself, so only the cycle collector frees its tensor."""

import gc
import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv


class Record:
    def __init__(self, tensor):
        self.tensor = tensor
        self.owner = None if FIXED else self


model = nn.Linear(256, 4096).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
gc.disable()
for step in range(60):
    output = model(torch.randn(512, 256, device="cuda"))
    output.sum().backward()
    optimizer.step()
    Record(output.detach() * 2)  # blame
    if step % 15 == 14:
        gc.collect()

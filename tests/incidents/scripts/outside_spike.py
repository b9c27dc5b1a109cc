"""A library takes a large workspace for a moment, in one step."""

import ctypes
import sys

import torch
from library import allocate
from torch import nn

FIXED = "--fixed" in sys.argv


model = nn.Linear(1024, 1024).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for step in range(12):
    model(torch.randn(256, 1024, device="cuda")).sum().backward()
    optimizer.step()
    if step == 6:
        workspace = allocate((8 if FIXED else 600) << 20)
        ctypes.CDLL("libcuda.so.1").cuMemFree_v2(workspace)

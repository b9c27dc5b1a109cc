"""Another process holds most of the GPU from the start."""

import os
import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

ready, done = os.pipe(), os.pipe()
if os.fork() == 0:
    os.close(done[1])
    if not FIXED:
        hog = torch.empty(330 << 18, device="cuda")
    os.write(ready[1], b".")
    os.read(done[0], 1)
    os._exit(0)
os.read(ready[0], 1)
model = nn.Sequential(nn.Linear(1024, 4096), nn.ReLU(), nn.Linear(4096, 1024)).cuda()
optimizer = torch.optim.Adam(model.parameters())
for _ in range(5):
    model(torch.randn(1024, 1024, device="cuda")).sum().backward()
    optimizer.step()

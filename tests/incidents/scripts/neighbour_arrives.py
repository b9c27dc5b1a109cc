"""Another process takes the room between two epochs."""

import os
import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

go, ready = os.pipe(), os.pipe()
if os.fork() == 0:
    os.close(go[1])
    os.read(go[0], 1)
    if not FIXED:
        hog = torch.empty(300 << 18, device="cuda")
    os.write(ready[1], b".")
    os.read(go[0], 1)
    os._exit(0)
model = nn.Linear(1024, 1024).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for step in range(12):
    if step == 6:
        torch.cuda.empty_cache()
        os.write(go[1], b".")
        os.read(ready[0], 1)
    model(torch.randn(16384, 1024, device="cuda")).sum().backward()
    optimizer.step()

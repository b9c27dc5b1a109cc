"""A batch only half as long again, in a job that was close to the limit."""

import random
import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

lengths = random.Random(1)
model = nn.Sequential(*(m for _ in range(8) for m in (nn.Linear(1024, 1024), nn.ReLU()))).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for step in range(30):
    length = 45000 if step == 25 and not FIXED else 32000
    model(torch.randn(length, 1024, device="cuda")).sum().backward()  # blame
    optimizer.step()

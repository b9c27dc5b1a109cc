"""One sample is far longer than the rest."""

import random
import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

lengths = random.Random(0)
model = nn.Sequential(nn.Linear(256, 2048), nn.GELU(), nn.Linear(2048, 256)).cuda()
optimizer = torch.optim.AdamW(model.parameters())
for step in range(40):
    length = 6000 if step == 31 else lengths.randint(100, 400)
    batch = torch.randn(8, min(length, 512) if FIXED else length, 256, device="cuda")
    model(batch).sum().backward()  # blame
    optimizer.step()
    optimizer.zero_grad()

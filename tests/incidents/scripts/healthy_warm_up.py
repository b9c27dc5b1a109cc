"""A replay buffer fills for most of the run, while the sequences get longer."""

import collections

import torch
from torch import nn

model = nn.Linear(256, 256).cuda()
optimizer = torch.optim.Adam(model.parameters())
replay = collections.deque(maxlen=80)
for step in range(100):
    batch = torch.randn(64 + 32 * step, 256, device="cuda")
    output = model(batch)
    output.sum().backward()
    optimizer.step()
    replay.append(torch.randn(1024, 256, device="cuda"))

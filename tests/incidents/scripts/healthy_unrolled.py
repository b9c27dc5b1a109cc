"""Loads its data onto the GPU first, and unrolls a recurrent cell in plain code."""

import torch
from torch import nn

data = []
for _ in range(40):
    raw = torch.randn(256, 256, device="cuda")
    data.append(raw / raw.std())
cell = nn.Linear(256, 256).cuda()
teacher = nn.Sequential(*(nn.Linear(256, 256) for _ in range(6))).cuda().requires_grad_(False)
optimizer = torch.optim.SGD(cell.parameters(), lr=0.1)
for step in range(12):
    state = teacher(data[step])
    for batch in data[: 10 + step]:
        state = cell(state + batch)
        state = state.tanh()
    state.sum().backward()
    optimizer.step()

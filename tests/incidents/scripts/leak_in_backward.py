"""A gradient hook keeps what it sees."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

model = nn.Linear(2048, 2048).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
history = []


def log_gradient(gradient):
    history.append(gradient.abs())  # blame
    if FIXED:
        history.clear()


model.weight.register_hook(log_gradient)
for _ in range(60):
    model(torch.randn(32, 2048, device="cuda")).sum().backward()
    optimizer.step()
    optimizer.zero_grad()

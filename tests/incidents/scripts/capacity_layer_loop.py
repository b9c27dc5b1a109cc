"""A loop over layers in plain code, whose activations must not pass for a leak."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

layers = nn.ModuleList(nn.Linear(512, 512) for _ in range(40)).cuda()
optimizer = torch.optim.SGD(layers.parameters(), lr=0.1)
for _ in range(6):
    state = torch.randn(512 if FIXED else 16384, 512, device="cuda")
    for layer in layers:
        state = layer(state)
        state = torch.relu(state)  # blame
    state.sum().backward()
    optimizer.step()

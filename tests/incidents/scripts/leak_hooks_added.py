"""Registers its hook anew in every step, so ever more activations are copied."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

model = nn.Sequential(nn.Linear(512, 2048), nn.ReLU(), nn.Linear(2048, 10)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
features = []


def keep(module, inputs, output):
    features.append(output.detach().clone())  # blame


for _ in range(80):
    features.clear()
    handle = model[1].register_forward_hook(keep)
    model(torch.randn(4096, 512, device="cuda")).sum().backward()
    optimizer.step()
    if FIXED:
        handle.remove()

"""The model does not fit."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

count = 4 if FIXED else 24
blocks = [nn.Linear(4096, 4096, device="cuda") for _ in range(count)]  # blame
with torch.no_grad():
    for _ in range(6):
        state = torch.randn(8, 4096, device="cuda")
        for block in blocks:
            state = block(state)

"""A server's cache, a tensor for each layer, is larger than what the model leaves."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

model = nn.Sequential(*(nn.Linear(4096, 4096, device="cuda") for _ in range(6)))
cache = []
for _ in range(8 if FIXED else 40):
    cache.append(torch.zeros(12 << 20, device="cuda"))  # blame

"""Keeps the first token of each output, which is a view of the whole."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

model = nn.Sequential(nn.Linear(768, 768), nn.GELU(), nn.Linear(768, 768)).cuda().eval()
firsts = []
with torch.no_grad():
    for _ in range(50):
        hidden = model(torch.randn(64, 512, 768, device="cuda"))  # blame
        firsts.append(hidden.shape if FIXED else hidden[:, 0])

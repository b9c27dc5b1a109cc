"""Retries with half the batch while the exception still holds the first attempt."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

layers = [each for _ in range(12) for each in (nn.Linear(1024, 1024), nn.ReLU())]
model = nn.Sequential(*layers).cuda()


def attempt(rows):
    hidden = model[:12](torch.randn(rows, 1024, device="cuda"))  # blame
    model[12:](hidden).sum().backward()


try:
    attempt(16384)
except torch.cuda.OutOfMemoryError:
    if not FIXED:
        attempt(8192)
attempt(8192)

"""Alternates between two shapes that do not fit in the cache together."""

import sys

import torch

FIXED = "--fixed" in sys.argv

side = torch.cuda.Stream()
for step in range(30):
    with torch.cuda.stream(side if step % 2 and not FIXED else None):
        torch.empty(400 << 18, device="cuda").sum()

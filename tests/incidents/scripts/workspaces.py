"""A new stream for each request, and so a new cuBLAS workspace."""

import sys

import torch

FIXED = "--fixed" in sys.argv

weights = torch.randn(256, 256, device="cuda")
stream = torch.cuda.Stream()
for _ in range(12):
    with torch.cuda.stream(stream if FIXED else torch.cuda.Stream()):
        (weights @ weights).sum()  # blame

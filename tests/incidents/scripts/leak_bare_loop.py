"""A bare loop keeps tensors so large that it fails after a few."""

import sys

import torch

FIXED = "--fixed" in sys.argv

kept = []
for _ in range(2 if FIXED else 1000):
    kept.append(torch.empty(256 << 18, device="cuda"))  # blame

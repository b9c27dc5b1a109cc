"""Fills buffers up to a cap."""

import sys

import torch

FIXED = "--fixed" in sys.argv

if not FIXED:
    torch.cuda.set_per_process_memory_fraction(0.25)
buffers = [torch.empty(12 << 18, device="cuda") for _ in range(40)]

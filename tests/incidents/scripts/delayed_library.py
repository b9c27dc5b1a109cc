"""Blocks that another stream uses are still waiting when a library needs room."""

import sys

import torch
from library import allocate

FIXED = "--fixed" in sys.argv

side = torch.cuda.Stream()
for _ in range(6):
    chunk = torch.empty(100 << 18, device="cuda")  # blame
    if not FIXED:
        chunk.record_stream(side)
    del chunk
allocate(300 << 20)

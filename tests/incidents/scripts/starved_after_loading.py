"""A staging buffer is freed but stays cached."""

import sys

import torch
from library import allocate

FIXED = "--fixed" in sys.argv

staging = torch.empty(600 << 18, device="cuda")
del staging
if FIXED:
    torch.cuda.empty_cache()
for _ in range(3):
    allocate(60 << 20)

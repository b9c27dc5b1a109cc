"""A library keeps an index on the GPU, and there is room for it."""

import sys

import torch
from library import allocate

FIXED = "--fixed" in sys.argv

queries = torch.empty(4096, 1024, device="cuda")
index = allocate((8 if FIXED else 200) << 20)
for _ in range(12):
    (queries @ queries.T).sum()

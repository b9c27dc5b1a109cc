"""Moves a whole data set to the GPU in one comprehension."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

model = nn.Linear(1024, 1024).cuda()
shards = [torch.empty(32768, 1024, device="cuda") for _ in range(4 if FIXED else 16)]  # blame
for shard in shards:
    model(shard).sum().backward()

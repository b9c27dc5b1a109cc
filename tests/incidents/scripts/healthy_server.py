"""Preallocates 90% of what is free, caches a mask for each length, and generates."""

import random

import torch
from torch import nn

lengths = random.Random(3)
model = nn.Sequential(nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 256)).cuda().eval()
free, _ = torch.cuda.mem_get_info()
pages = [torch.empty(free * 9 // 10 // 32, dtype=torch.uint8, device="cuda") for _ in range(32)]
masks = {}
with torch.no_grad():
    for _ in range(120):
        length = 8 * lengths.randint(1, 24)
        if length not in masks:
            masks[length] = torch.ones(length, length, device="cuda").tril()
        keys = model(torch.randn(length, 256, device="cuda"))
        for _ in range(lengths.randint(2, 8)):
            keys = torch.cat([keys, model(keys[-1:])])

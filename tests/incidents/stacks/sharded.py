"""FSDP on one rank. The argument is "leak" or "none"."""

import sys

import torch
from torch import distributed, nn
from torch.distributed.fsdp import FullyShardedDataParallel

distributed.init_process_group("gloo", store=distributed.HashStore(), rank=0, world_size=1)
layers = nn.Sequential(nn.Linear(256, 1024), nn.ReLU(), nn.Linear(1024, 4096))
model = FullyShardedDataParallel(layers, device_id=0)
optimizer = torch.optim.AdamW(model.parameters())
seen = []
for _ in range(60 if sys.argv[1] == "leak" else 12):
    output = model(torch.randn(1024, 256, device="cuda"))
    output.sum().backward()
    optimizer.step()
    optimizer.zero_grad()
    if sys.argv[1] == "leak":
        seen.append(output.detach().clone())  # blame leak

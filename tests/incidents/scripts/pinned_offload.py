"""Offloads to pinned buffers, whose sizes are rounded up past the process's limit."""

import resource
import sys

import torch

FIXED = "--fixed" in sys.argv

torch.zeros(1, device="cuda")
with open("/proc/self/statm") as figures:
    mapped = int(figures.read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (mapped + (7 << 30),) * 2)
size = (1000 if FIXED else 1200) << 20
shards = []
for _ in range(4):
    shards.append(torch.empty(size, dtype=torch.uint8, pin_memory=True))  # blame

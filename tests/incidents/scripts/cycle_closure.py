"""A recursive closure holds each batch, and the GPU fills between two collections."""

import gc
import sys

import torch

FIXED = "--fixed" in sys.argv


def depth_of(tree):
    scratch = torch.empty(6 << 20, device="cuda")  # blame

    def walk(node):
        return scratch.dim() + max(map(walk, node), default=0)

    return walk(tree)


gc.disable()
for step in range(80):
    (torch.ones(1000, device="cuda") * 2).sum()
    depth_of([[], [[]]])
    if FIXED or step in (8, 16):
        gc.collect()

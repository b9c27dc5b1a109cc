"""Evaluation concatenates every batch's logits."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

model = nn.Linear(128, 8192).cuda()
kept = None
with torch.no_grad():
    for _ in range(60):
        logits = model(torch.randn(256, 128, device="cuda"))
        if FIXED:
            logits = logits.amax(-1)[:1]
        kept = logits if kept is None else torch.cat([kept, logits])  # blame

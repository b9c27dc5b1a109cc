"""An inference loop keeps outputs so large that the fourth request fails."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

model = nn.Linear(256, 16384).cuda()
answers = []
with torch.no_grad():
    for _ in range(10):
        batch = torch.randn(7000, 256, device="cuda")
        answers.append(model(batch))  # blame
        if FIXED:
            answers.clear()

"""One episode is far longer. Its graphs pile up, but backward would have freed them all."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

policy = nn.Sequential(nn.Linear(512, 4096), nn.Tanh(), nn.Linear(4096, 16)).cuda()
optimizer = torch.optim.Adam(policy.parameters())
for horizon in (20, 20, 20, 20, 20, 20 if FIXED else 200):
    scores = []
    for _ in range(horizon):
        observation = torch.randn(1024, 512, device="cuda")
        scores.append(policy(observation).log_softmax(-1).mean())  # blame
    torch.stack(scores).sum().backward()
    optimizer.step()
    optimizer.zero_grad()

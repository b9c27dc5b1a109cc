"""Varied lengths, accumulation, a list of losses and periodic evaluation."""

import random

import torch
from torch import nn

lengths = random.Random(2)
model = nn.Sequential(nn.Linear(128, 1024), nn.GELU(), nn.Linear(1024, 128)).cuda()
optimizer = torch.optim.AdamW(model.parameters())
losses = []
for step in range(60):
    for _ in range(3):
        batch = torch.randn(16, lengths.randint(8, 512), 128, device="cuda")
        output = model(batch)
        loss = output.square().mean()
        loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    losses.append(loss.detach())
    if step % 15 == 14:
        predictions = []
        with torch.no_grad():
            for _ in range(20):
                batch = torch.randn(16, 256, 128, device="cuda")
                predictions.append(model(batch))

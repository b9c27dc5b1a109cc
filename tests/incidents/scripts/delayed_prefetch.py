"""Batches are made on a side stream and used on the main one, while the host runs ahead."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

model = nn.Linear(1024, 16).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
side = torch.cuda.Stream()
for _ in range(40):
    with torch.cuda.stream(side):
        batch = torch.empty(16384, 1024, device="cuda")  # blame
    torch.cuda.current_stream().wait_stream(side)
    if not FIXED:
        batch.record_stream(torch.cuda.current_stream())
    model(batch).sum().backward()
    optimizer.step()
    side.wait_stream(torch.cuda.current_stream())

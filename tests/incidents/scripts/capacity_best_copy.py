"""Training fits until it copies its whole state, to keep the best so far."""

import copy
import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

model = nn.Sequential(*(nn.Linear(2048, 2048, device="cuda") for _ in range(8)))
optimizer = torch.optim.Adam(model.parameters(), fused=True)
for step in range(8):
    model(torch.randn(256, 2048, device="cuda")).sum().backward()
    optimizer.step()
    if step == 5 and not FIXED:
        best = copy.deepcopy([model.state_dict(), optimizer.state_dict()])  # blame

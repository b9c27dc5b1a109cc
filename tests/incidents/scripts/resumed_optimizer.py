"""Adam's state is restored to the GPU, and is there during the first forward pass."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

layers = [each for _ in range(30) for each in (nn.Linear(1024, 1024, device="cuda"), nn.ReLU())]
model = nn.Sequential(*layers)
optimizer = torch.optim.Adam(model.parameters(), foreach=False)
saved = optimizer.state_dict()
for number, each in enumerate(model.parameters()):
    moments = {name: torch.empty(each.shape) for name in ("exp_avg", "exp_avg_sq")}
    saved["state"][number] = {"step": torch.tensor(1.0), **moments}
if not FIXED:
    optimizer.load_state_dict(saved)
model(torch.randn(3500, 1024, device="cuda")).sum().backward()  # blame

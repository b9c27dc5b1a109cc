"""The checkpoint stays on the GPU after it is loaded."""

import io
import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

layers = [each for _ in range(60) for each in (nn.Linear(1024, 1024, device="cuda"), nn.ReLU())]
model = nn.Sequential(*layers)
file = io.BytesIO()
torch.save({name: torch.empty(each.shape) for name, each in model.state_dict().items()}, file)
file.seek(0)
checkpoint = torch.load(file, map_location="cpu" if FIXED else "cuda")  # blame
model.load_state_dict(checkpoint)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(2):
    model(torch.randn(1024, 1024, device="cuda")).sum().backward()
    optimizer.step()
    optimizer.zero_grad()

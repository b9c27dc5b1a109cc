"""A similarity matrix late in a run that also leaks a little."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

model = nn.Linear(256, 256).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
notes = []
for step in range(30):
    output = model(torch.randn(512, 256, device="cuda"))
    output.sum().backward()
    optimizer.step()
    if not FIXED:
        notes.append(output.detach() + 1)
    if step == 25:
        points = torch.randn(2000 if FIXED else 15000, 256, device="cuda")
        (points @ points.T).amax()  # blame

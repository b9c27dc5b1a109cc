"""concat.py STEPS: the textbook torch.cat leak, 8 MiB a step."""

import sys

import torch
from torch import nn

model = nn.Linear(256, 8).cuda()
opt = torch.optim.SGD(model.parameters(), 0.1)
history = torch.empty(0, device="cuda")
for _step in range(int(sys.argv[1])):
    model(torch.empty(16, 256, device="cuda")).sum().backward()
    opt.step()
    opt.zero_grad()
    new = torch.empty(2 << 20, device="cuda")
    history = torch.cat([history, new])

"""Train a recurrent network on whole pieces of music."""

import sys

import torch
import torch.nn.functional as F
from torch import nn

FIXED = "--fixed" in sys.argv
cell, head = nn.LSTMCell(128, 1024).cuda(), nn.Linear(1024, 128).cuda()
opt = torch.optim.Adam([*cell.parameters(), *head.parameters()])
piece = torch.randn(1500, 256, 128, device="cuda")
state = None
for window in piece.split(100 if FIXED else len(piece)):
    outputs = []
    for frame in window:
        state = cell(frame, state)  # <- site
        outputs.append(state[0])
    F.mse_loss(head(torch.stack(outputs)), window).backward()
    opt.step()
    opt.zero_grad()
    state = tuple(s.detach() for s in state)

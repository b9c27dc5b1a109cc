"""Carries a recurrent state from batch to batch without detaching it."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv


class Cell(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mix", torch.randn(1024, 1024))
        self.shift = nn.Parameter(torch.zeros(1024))

    def forward(self, state):
        return (state @ self.mix + self.shift).tanh().sigmoid()  # blame


cell = Cell().cuda()
optimizer = torch.optim.SGD(cell.parameters(), lr=0.1)
state = torch.zeros(4096, 1024, device="cuda")
for _ in range(30):
    state = cell(state.detach() if FIXED else state)
    state.sum().backward(retain_graph=not FIXED)
    optimizer.step()

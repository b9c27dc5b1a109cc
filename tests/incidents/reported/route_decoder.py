"""Train a decoder that picks one stop after another."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = nn.Sequential(nn.Linear(2048, 8192), nn.Tanh(), nn.Linear(8192, 2048))

    def forward(self, h, stops):
        total = 0
        for _ in range(stops):
            h = self.cell(h)  # <- site
            total = total + h.float().mean()
        return total


model = Decoder().cuda()
opt = torch.optim.Adam(model.parameters())
for _step in range(5):
    with torch.autocast("cuda", torch.bfloat16, cache_enabled=FIXED):
        loss = model(torch.randn(32, 2048, device="cuda"), 150)
    loss.backward()
    opt.step()
    opt.zero_grad()

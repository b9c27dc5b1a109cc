"""Fit a radiance field to a few hundred photographs."""

import sys

import torch
import torch.nn.functional as F
from torch import nn

FIXED = "--fixed" in sys.argv


def read(index):
    return torch.empty(3, 2000, 3000)  # stands in for decoding a file


photos = []
for index in range(96):
    photos.append(read(index) if FIXED else read(index).cuda())  # <- site
with torch.device("cuda"):
    field = nn.Sequential(
        nn.Linear(64, 256), *[nn.Sequential(nn.Linear(256, 256), nn.ReLU()) for _ in range(8)]
    )
opt = torch.optim.Adam(field.parameters())
for step in range(30):
    colours = photos[step][:, 0, :2048].cuda().t()
    points = torch.randn(2048, 96, 64, device="cuda")
    F.mse_loss(field(points)[..., :3].mean(1), colours).backward()
    opt.step()
    opt.zero_grad()

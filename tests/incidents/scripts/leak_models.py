"""A notebook's cell is run again and again, and its history keeps each model."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

history = {}


def cell():
    model = nn.Sequential(*(nn.Linear(4096, 4096, device="cuda") for _ in range(4)))  # blame
    with torch.no_grad():
        model(torch.randn(64, 4096, device="cuda"))
    return model


for number in range(10):
    history[0 if FIXED else number] = cell()

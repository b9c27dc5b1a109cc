"""A notebook, in which the cell that loads the model is run a second time."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv


def load():
    with torch.device("cuda"):
        return nn.Sequential(
            *[nn.Linear(4096, 4096, dtype=torch.half) for _ in range(150)]
        )  # <- site


def ask():
    with torch.no_grad():
        for _token in range(10):
            model(torch.randn(1, 4096, device="cuda", dtype=torch.half))


model = load()
ask()
ask()
if FIXED:
    del model
torch.cuda.empty_cache()
model = load()
ask()

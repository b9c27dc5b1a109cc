"""Draw a saliency map for each picture of a test set."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv


class Saliency:
    def __init__(self, layer):
        self.seen = None
        self.handle = layer.register_forward_hook(self.keep)

    def keep(self, layer, inputs, output):
        self.seen = output.detach().clone()  # <- site

    def __call__(self, x):
        model.zero_grad()
        model(x).amax(-1).sum().backward()
        return self.seen.mean(-1).cpu()


with torch.device("cuda"):
    model = nn.Sequential(
        nn.Linear(768, 2048), nn.ReLU(), nn.Linear(2048, 2048), nn.ReLU(), nn.Linear(2048, 100)
    )
for _index in range(100):
    tool = Saliency(model[3])
    tool(torch.randn(16, 784, 768, device="cuda"))
    if FIXED:
        tool.handle.remove()

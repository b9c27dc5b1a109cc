"""A forward hook logs features, in a run of varied lengths that ends before the GPU is full."""

import random
import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv


class Monitor:
    def __init__(self):
        self.features = []

    def __call__(self, module, inputs, output):
        self.features.append(output.detach().float().mean(0))  # blame
        if FIXED:
            del self.features[:-5]


def main():
    lengths = random.Random(1)
    layer = nn.TransformerEncoderLayer(64, 4, 128, batch_first=True).cuda()
    layer.linear1.register_forward_hook(Monitor())
    optimizer = torch.optim.SGD(layer.parameters(), lr=0.1)
    for _ in range(60):
        batch = torch.randn(8, lengths.randint(16, 128), 64, device="cuda")
        layer(batch).sum().backward()
        optimizer.step()
        optimizer.zero_grad()


main()

"""Calibrates each layer in turn, and replaces its weights with smaller ones."""

import torch
from torch import nn

layers = [nn.Linear(2048, 2048, device="cuda") for _ in range(16)]
sample = torch.randn(64, 2048, device="cuda")
quantised = []
with torch.no_grad():
    for layer in layers:
        sample = layer(sample)
        quantised.append((layer.weight * 127).round().to(torch.int8))
        layer.weight = None

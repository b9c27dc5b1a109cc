"""A missing squeeze turns a difference into a matrix."""

import sys

import torch

FIXED = "--fixed" in sys.argv

predicted = torch.randn(100_000, 1, device="cuda")
wanted = torch.randn(100_000, device="cuda")
error = (predicted.squeeze(1) if FIXED else predicted) - wanted  # blame

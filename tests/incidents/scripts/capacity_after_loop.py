"""A loop makes its tables, and there is no room left for the result."""

import sys

import torch

FIXED = "--fixed" in sys.argv

tables = []
for _ in range(2 if FIXED else 6):
    tables.append(torch.empty(100 << 18, device="cuda"))  # blame
result = torch.empty(200 << 18, device="cuda")

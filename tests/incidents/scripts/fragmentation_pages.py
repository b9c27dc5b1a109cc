"""Drops every other page of a cache, then asks for one large buffer."""

import sys

import torch

FIXED = "--fixed" in sys.argv

pages = [torch.empty(5 << 18, device="cuda") for _ in range(128)]  # blame
pages = pages[:64] if FIXED else pages[::2]
merged = torch.empty(250 << 18, device="cuda")

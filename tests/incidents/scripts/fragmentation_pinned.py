"""A small tensor takes the front of a large free segment."""

import sys

import torch

FIXED = "--fixed" in sys.argv


def make_table():
    return torch.zeros(1 << 20, device="cuda")  # blame


table = make_table() if FIXED else None
for megabytes in (500, 520):
    work = torch.empty(megabytes << 18, device="cuda")
    del work
    if table is None:
        table = make_table()

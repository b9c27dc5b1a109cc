"""Keeps each error for a report, and with it the buffers of the call that failed."""

import sys

import torch

FIXED = "--fixed" in sys.argv


def solve(megabytes):
    left = torch.empty(megabytes << 18, device="cuda")
    right = torch.empty(megabytes << 18, device="cuda")
    return (left + right).sum()


errors = []
for size in (300, 140):
    try:
        solve(size)
        break
    except torch.cuda.OutOfMemoryError as error:
        errors.append(str(error) if FIXED else error)

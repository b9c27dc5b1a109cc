"""Pins its offloaded weights, and is then killed as the kernel would kill it."""

import os
import signal
import sys

import torch

FIXED = "--fixed" in sys.argv

torch.zeros(1, device="cuda")
size = (1000 if FIXED else 1200) << 20
weights = [torch.empty(size, dtype=torch.uint8, pin_memory=True) for _ in range(3)]  # blame
if not FIXED:
    os.kill(os.getpid(), signal.SIGKILL)

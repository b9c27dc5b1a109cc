"""Allocates until another process kills it. The file `count` says how many calls had returned."""

import itertools
import mmap
import os
import subprocess

import torch
from telling import tell

with open("count", "w+b") as file:
    file.truncate(8)
    returned = memoryview(mmap.mmap(file.fileno(), 8)).cast("Q")
for number in itertools.count(1):
    kept = torch.empty(number, dtype=torch.uint8, device="cuda")  # Its size is its number.
    returned[0] = number
    if number == 1000:
        tell()
        subprocess.Popen(["sh", "-c", f"sleep 0.2; kill -9 {os.getpid()}"])

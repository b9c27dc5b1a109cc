"""A library unpacks the data in a buffer of its own, before training begins."""

import ctypes
import sys

import torch
from library import allocate

FIXED = "--fixed" in sys.argv

data = torch.empty(4096, 1024, device="cuda")
buffer = allocate((8 if FIXED else 600) << 20)
ctypes.CDLL("libcuda.so.1").cuMemFree_v2(buffer)
for _ in range(12):
    (data @ data.T).sum()

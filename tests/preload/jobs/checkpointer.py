"""Trains, and then saves a 30 MiB checkpoint. Random marks stand in for a long run's events."""

import base64
import ctypes
import os
from pathlib import Path

cuda, shim, context = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL(None), ctypes.c_void_p()
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
for _ in range(45000):
    shim.vramshim_mark(base64.b64encode(os.urandom(2200)))
Path("checkpoint.pt").write_bytes(bytes(30 << 20))

"""A few allocations and kernels, to be run under other tools and other settings."""

import contextlib
import sys

import torch
from telling import pytorchs_peaks, tell

profiling = "--profile" in sys.argv
with torch.profiler.profile(profile_memory=True) if profiling else contextlib.nullcontext() as run:
    with torch.cuda.nvtx.range("brief"):
        values = torch.ones(8 << 20, device="cuda")
        doubled = values * 2 + 1
    torch.cuda.synchronize()
kernels = [each for each in run.events() if each.device_type.name == "CUDA"] if profiling else []
tell(kernels=len(kernels), reserved_bytes=torch.cuda.memory_reserved(), **pytorchs_peaks())

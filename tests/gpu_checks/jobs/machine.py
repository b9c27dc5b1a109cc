"""Tells what the checks will run on, or fails if PyTorch cannot use a GPU."""

import os
import platform

import torch
from telling import tell

torch.empty(1, device="cuda")
free, total = torch.cuda.mem_get_info()
tell(
    python=platform.python_version(),
    torch=torch.__version__,
    cuda=torch.version.cuda,
    devices=[torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())],
    capability="{}{}".format(*torch.cuda.get_device_capability()),
    free_bytes=free,
    total_bytes=total,
    system=platform.platform(),
    cpus=len(os.sched_getaffinity(0)),
)

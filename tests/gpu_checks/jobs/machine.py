"""Prints what the checks will run on, or fails if PyTorch cannot use a GPU."""

import json
import platform

import torch

torch.empty(1, device="cuda")
devices = [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())]
print(
    json.dumps(
        {
            "python": platform.python_version(),
            "torch": torch.__version__,
            "cuda": torch.version.cuda,
            "devices": devices,
            "system": platform.platform(),
        }
    )
)

"""Tasks under srun. The one that the argument names runs out of memory, and the rest wait."""

import os
import sys
import time
from pathlib import Path

import torch

rank, job = int(os.environ["SLURM_PROCID"]), os.environ["SLURM_JOB_ID"]
torch.cuda.set_device(rank)
weights = torch.empty(600 << 20, dtype=torch.uint8, device="cuda")
Path(f"ready-{job}-{rank}").touch()
while sys.argv[1] != str(rank) or len(list(Path().glob(f"ready-{job}-*"))) < 2:
    time.sleep(0.05)
torch.empty(600 << 20, dtype=torch.uint8, device="cuda")

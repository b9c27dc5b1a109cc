"""Ranks under mpirun load rank 0's checkpoint onto its GPU, which leaves rank 0 no room."""

import os
import time
from pathlib import Path

import torch

MIB = 1 << 20
rank, size = (int(os.environ[f"OMPI_COMM_WORLD_{name}"]) for name in ("RANK", "SIZE"))


def wait_for(name):
    while not Path(name).exists():
        time.sleep(0.05)


torch.cuda.set_device(rank)
weights = torch.empty(96 * MIB, dtype=torch.uint8, device="cuda")
if rank == 0:
    torch.save(weights, "checkpoint.pt")
    Path("saved").touch()
    for other in range(1, size):
        wait_for(f"loaded{other}")
    torch.empty(300 * MIB, dtype=torch.uint8, device="cuda")
else:
    wait_for("saved")
    state = torch.load("checkpoint.pt")  # site: load
    Path(f"loaded{rank}").touch()
    wait_for("the launcher to end this rank")

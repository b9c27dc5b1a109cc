"""Produce audio frames in a worker while the main thread plays them."""

import queue
import sys
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

with torch.device("cuda"):
    model = nn.Sequential(
        *[nn.Sequential(nn.Linear(1024, 4096), nn.GELU(), nn.Linear(4096, 1024)) for _ in range(6)]
    )
model.eval()
frames = queue.Queue()


def produce(count):
    if FIXED:
        torch.set_grad_enabled(False)
    state = torch.zeros(250, 1024, device="cuda")
    for _ in range(count):
        state = model(state)  # <- site
        frames.put(state[-1].detach().cpu())


with torch.no_grad(), ThreadPoolExecutor(1) as pool:
    pool.submit(produce, 300).result()
print(frames.qsize())

"""Serve uploads from a pool of threads: a quiet spell, then a busy one."""

import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import nn

FIXED = "--fixed" in sys.argv

with torch.device("cuda"):
    layers = [
        nn.Sequential(nn.Linear(1280, 5120), nn.GELU(), nn.Linear(5120, 1280)) for _ in range(32)
    ]
slots = threading.Semaphore(1 if FIXED else 1000)


@torch.inference_mode()
def handle(upload):
    with slots:
        x = torch.randn(32, 1500, 1280, device="cuda")
        for layer in layers:
            x = x + layer(x)  # <- site
            time.sleep(0.002)  # the GPU's time
        return x[:, 0, 0].cpu()


with ThreadPoolExecutor(40) as pool:
    for upload in range(8):
        pool.submit(handle, upload).result()
    list(pool.map(handle, range(24)))

"""Start the workers of a web service, each of which loads the model."""

import multiprocessing
import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv


def worker(loaded, stop):
    try:
        with torch.device("cuda"):
            model = nn.Sequential(*[nn.Linear(4096, 4096) for _ in range(40)])  # <- site
        with torch.no_grad():
            model(torch.randn(64, 4096, device="cuda"))
    finally:
        loaded.release()
    stop.wait()


context = multiprocessing.get_context("fork")
loaded, stop = context.Semaphore(0), context.Event()
workers = [context.Process(target=worker, args=(loaded, stop)) for _ in range(2 if FIXED else 3)]
for process in workers:
    process.start()
    loaded.acquire()
stop.set()
for process in workers:
    process.join()
sys.exit(max(process.exitcode for process in workers))

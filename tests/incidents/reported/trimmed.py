"""Runs each MODE twice, whole and trimmed. Random marks stand in for a long run's events."""

import base64
import collections
import ctypes
import os
import sys

import torch
import torch._dynamo
from torch import nn

shim = ctypes.CDLL(None)


def E(n):
    return torch.empty(n, dtype=torch.uint8, device="cuda")


def job(mode, steps=1000):
    model = nn.Linear(256, 8).cuda()
    opt = torch.optim.SGD(model.parameters(), 0.1)
    kept, queue, history = [], collections.deque(maxlen=700), E(0)
    for s in range(steps):
        model(torch.empty(16, 256, device="cuda")).sum().backward()
        opt.step()
        opt.zero_grad()
        if mode in ("cat", "cat_oom"):
            history = torch.cat([history, E((4 if mode == "cat_oom" else 2) << 20)])  # The leak
        if mode == "leak_oom":
            kept.append(E(9 << 20))
        if mode == "epochs":  # Metrics that are cleared after each epoch: no leak.
            if s % 345 == 0:
                kept.clear()
            kept.append(E(2 << 20))
        if mode == "queue":
            queue.append(E(2 << 20))
        for _ in range(20):
            shim.vramshim_mark(base64.b64encode(os.urandom(2200)))


for mode in sys.argv[1:]:
    for size in ("256M", "16M"):
        if not (pid := os.fork()):
            os.environ.update(
                VRAMSHIM_JOB_ID=f"{mode}-{size}", VRAMSHIM_MAX_SIZE=size, VRAMSHIM_QUIET="1"
            )
            try:
                job(mode)
            except torch.OutOfMemoryError:
                os._exit(1)
            os._exit(0)
        os.waitpid(pid, 0)

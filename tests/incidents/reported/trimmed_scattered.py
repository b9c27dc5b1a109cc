"""Runs each MODE twice, whole and trimmed. Random marks stand in for a long run's events."""

import base64
import collections
import ctypes
import os
import random
import sys

import torch
import torch._dynamo
from torch import nn

shim = ctypes.CDLL(None)


def job(mode, pad, steps=600):
    random.seed(0)
    model = nn.Linear(256, 8).cuda()
    opt = torch.optim.SGD(model.parameters(), 0.1)
    weights = []  # As in any real model, several dozen stacks hold more than the queue.
    exec(
        compile("weights.append(torch.empty(30 << 20, device='cuda'))\n" * 40, "/model.py", "exec"),
        {"weights": weights, "torch": torch},
    )
    kept, queue, slots, total = [], collections.deque(maxlen=200), {}, 0
    for s in range(steps):
        loss = model(torch.empty(16, 256, device="cuda")).sum()
        loss.backward()
        opt.step()
        opt.zero_grad()
        if mode == "queue":
            queue.append(torch.empty(128 << 10, device="cuda"))
        if mode == "epochs":
            if s % 205 == 0:
                kept.clear()
            kept.append(torch.empty(128 << 10, device="cuda"))
        if mode == "replay":
            slots[s if s < 100 else random.randrange(100)] = torch.empty(1 << 20, device="cuda")
        if mode == "longer":  # Inputs get longer, nothing is kept, and it ends in an OOM.
            x = torch.empty((s + 1) * (800 << 10), device="cuda")
            y = x * 2
            del x, y
        if mode == "cells":  # Another line leaks each step, as in a notebook.
            exec(
                compile("kept.append(torch.empty(3 << 19, device='cuda'))", f"/cell{s}.py", "exec"),
                {"kept": kept, "torch": torch},
            )
        for _ in range(20 * pad):
            shim.vramshim_mark(base64.b64encode(os.urandom(2200)))


for mode in sys.argv[1:]:
    for pad in (0, 1):
        if not (pid := os.fork()):
            os.environ.update(
                VRAMSHIM_JOB_ID=f"{mode}-{'trimmed' if pad else 'whole'}",
                VRAMSHIM_MAX_SIZE="16M",
                VRAMSHIM_QUIET="1",
            )
            try:
                job(mode, pad)
            except torch.OutOfMemoryError:
                os._exit(1)
            os._exit(0)
        os.waitpid(pid, 0)

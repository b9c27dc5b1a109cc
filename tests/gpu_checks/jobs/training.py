"""Trains a small model as real jobs do, and tells the truth as of the end of its last step."""

import os
import time

import torch
from telling import pytorchs_peaks, tell
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

STEPS, BATCH, WIDTH = 6, 256, 1024


def size_of(tensors):
    return sum(each.untyped_storage().nbytes() for each in tensors if each.is_cuda)


torch.manual_seed(0)
layers = [nn.Linear(WIDTH, 2 * WIDTH), nn.LayerNorm(2 * WIDTH), nn.GELU()]
model = nn.Sequential(*layers, nn.Linear(2 * WIDTH, WIDTH)).cuda()
optimizer = torch.optim.AdamW(model.parameters())
marked = torch.empty(12_345_678, dtype=torch.uint8, device="cuda")
data = TensorDataset(torch.randn(STEPS * BATCH, WIDTH))
losses = []
for (batch,) in DataLoader(data, BATCH, num_workers=2, pin_memory=True):
    optimizer.zero_grad()
    batch = batch.cuda(non_blocking=True)
    with torch.profiler.record_function("through record_function"):
        output = model(batch)
    with torch.cuda.nvtx.range("through nvtx"):
        loss = nn.functional.mse_loss(output, batch)
    loss.backward()
    optimizer.step()
    losses.append(loss.item())
    if len(losses) == STEPS:
        time.sleep(0.6)  # For some samples to be taken, with nothing changing.
        free, total = torch.cuda.mem_get_info()
        with open("/proc/self/statm") as statm:
            resident = int(statm.read().split()[1]) * os.sysconf("SC_PAGESIZE")

states = [each for state in optimizer.state.values() for each in state.values()]
tell(
    losses=losses,
    steps=STEPS,
    parameter=size_of(model.parameters()),
    gradient=size_of(each.grad for each in model.parameters()),
    optimizer_state=size_of(states),
    free_bytes=free,
    total_bytes=total,
    resident_bytes=resident,
    **pytorchs_peaks(),
)

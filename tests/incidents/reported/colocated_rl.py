"""Take turns at sampling and training on one GPU."""

import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv
with torch.device("cuda"):
    actor = nn.Sequential(*[nn.Sequential(nn.Linear(4096, 4096), nn.GELU()) for _ in range(20)])
opt = torch.optim.AdamW(actor.parameters(), fused=True)
if FIXED:
    actor(torch.zeros(1, 4096, device="cuda")).sum().mul(0).backward()
    opt.step()
    opt.zero_grad()
    torch.cuda.empty_cache()
per_layer = int(0.8 * torch.cuda.mem_get_info()[0]) // 20


@torch.no_grad()
def sample():
    cache = [torch.empty(per_layer, dtype=torch.uint8, device="cuda") for _ in actor]  # <- site
    x = torch.randn(64, 4096, device="cuda")
    for _token in range(32):
        x = actor(x)
    return x


for _iteration in range(4):
    episodes = sample()
    torch.cuda.empty_cache()
    for _epoch in range(2):
        actor(episodes).mean().backward()
        opt.step()
        opt.zero_grad()
    torch.cuda.empty_cache()

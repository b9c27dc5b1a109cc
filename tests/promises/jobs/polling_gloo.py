"""An asynchronous gloo collective inside an activation checkpoint, polled with is_completed()."""

import faulthandler
import os

import torch
import torch.distributed as dist
from torch.utils.checkpoint import checkpoint

os.environ["GLOO_SOCKET_IFNAME"] = "lo"
faulthandler.dump_traceback_later(120, exit=True)
x = torch.ones(8, device="cuda", requires_grad=True)
dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)


def layer(x):
    work = dist.all_gather([torch.zeros(1 << 18)], torch.zeros(1 << 18), async_op=True)
    while not work.is_completed():
        pass
    work.wait()
    return x.sin()


for _ in range(1000):
    checkpoint(layer, x, use_reentrant=False)
print("done", flush=True)
os._exit(0)

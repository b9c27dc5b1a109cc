"""One rank of a data-parallel job over gloo. Its arguments are its rank and a rendezvous file."""

import json
import sys

import torch
import torch.distributed as dist
from torch_features import train, transformer

rank = int(sys.argv[1])
dist.init_process_group("gloo", init_method=f"file://{sys.argv[2]}", rank=rank, world_size=2)
torch.cuda.set_device(rank)
model = torch.nn.parallel.DistributedDataParallel(transformer(), device_ids=[rank])
train(model, torch.optim.AdamW(model.parameters()))
total = torch.tensor([rank + 1], device="cuda")
dist.all_reduce(total)
print(json.dumps({"total": total.item(), "reserved": torch.cuda.memory_reserved()}))
dist.barrier()  # Without it, PyTorch 2.5 can deadlock while it joins gloo's threads.
dist.destroy_process_group()

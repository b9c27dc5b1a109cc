"""Four ranks of DDP under torchrun. Rank 2 leaks until the job restarts, and then all finish."""

import os

import torch
import torch.distributed as dist

MIB = 1 << 20
rank, attempt = int(os.environ["RANK"]), int(os.environ["TORCHELASTIC_RESTART_COUNT"])
store = f"file://{os.getcwd()}/store{attempt}"
dist.init_process_group("gloo", init_method=store, rank=rank, world_size=4)


def mebibytes(count):
    return (count * MIB // 4,)


if attempt == 0:
    torch.cuda.synchronize()  # site: stray
torch.cuda.set_device(rank)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(64, 64).cuda())
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
kept = []
for step in range(40 if attempt == 0 else 4):
    if (rank, attempt, step) == (1, 0, 1):
        torch.empty(mebibytes(1600), device="cuda")  # site: early peak
    if (rank, attempt) == (2, 0):
        kept.append(torch.empty(mebibytes(100), device="cuda"))  # site: leak
        torch.empty(mebibytes(400), device="cuda")  # site: failure
    optimizer.zero_grad()
    model(torch.ones(8, 64, device="cuda")).sum().backward()
    optimizer.step()
dist.barrier()  # Without it, PyTorch 2.5 can deadlock while it joins gloo's threads.
dist.destroy_process_group()

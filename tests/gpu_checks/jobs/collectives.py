"""Three all-reduces of 4 MiB: collectives.py torch|ctypes RANKS. Rank 0 starts the others."""

import ctypes
import os
import subprocess
import sys
from pathlib import Path

from telling import tell

COUNT, CALLS = 1 << 20, 3


def with_torch(rank, ranks):
    import torch
    import torch.distributed as dist

    torch.cuda.set_device(rank)
    store = dist.FileStore(os.path.abspath("store"), ranks)
    dist.init_process_group("nccl", store=store, rank=rank, world_size=ranks)
    values = torch.ones(COUNT, device="cuda")
    for _ in range(CALLS):
        dist.all_reduce(values)
    if values[0].item() != ranks**CALLS:
        raise RuntimeError(f"the sum is {values[0].item()}")
    tell(is_shared="/libnccl.so" in Path("/proc/self/maps").read_text())
    dist.destroy_process_group()


def with_ctypes(rank, ranks):
    """As vLLM does."""
    import driver

    wheels = (each for path in sys.path for each in Path(path).glob("nvidia/*/lib/libnccl.so.2"))
    nccl = ctypes.CDLL(str(next(wheels, "libnccl.so.2")))

    def call(name, *arguments):
        if code := getattr(nccl, name)(*arguments):
            raise RuntimeError(f"{name} returned {code}")

    driver.start()
    communicator, values = ctypes.c_void_p(), driver.allocate(4 * COUNT)
    call("ncclCommInitAll", ctypes.byref(communicator), 1, (ctypes.c_int * 1)(0))
    float32, add, count = 7, 0, ctypes.c_size_t(COUNT)
    for _ in range(CALLS):
        call("ncclAllReduce", values, values, count, float32, add, communicator, None)
    driver.call("cuCtxSynchronize")
    tell(is_shared=True)
    call("ncclCommDestroy", communicator)


rank, ranks = int(os.environ["RANK"]), int(sys.argv[2])
others = [
    subprocess.Popen([sys.executable, "-B", *sys.argv], env={**os.environ, "RANK": str(other)})
    for other in range(1, ranks if rank == 0 else 0)
]
globals()[f"with_{sys.argv[1]}"](rank, ranks)
sys.exit(any(other.wait() for other in others))

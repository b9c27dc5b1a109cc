"""Trains under torchrun beside threads that do what troubles a preload.

Arguments: a seed, the number of steps, a library to load and unload, and a folder for copies of the
working one. Each rank prints what it found. Rank 1 leaks.
"""

import _ctypes
import ctypes
import faulthandler
import json
import os
import random
import shutil
import sys
import threading
import time
import traceback

import torch
import torch.distributed as dist
from torch import nn
from torch.utils.checkpoint import checkpoint, set_checkpoint_early_stop

seed, steps, library, copies = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3], sys.argv[4]
rank = int(os.environ["RANK"])
os.environ["GLOO_SOCKET_IFNAME"] = "lo"
libc = ctypes.CDLL(None)
is_done = threading.Event()
errors, rounds = [], {}

# With or without the shim, glibc deadlocks if one thread's callback waits for the GIL while another
# loads a library or unwinds with the GIL held, and a fork then spoils the child. So the job itself
# keeps those apart.
loader = threading.Lock()


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p)
def visit(*_):
    return 0


def list_libraries():
    with loader:
        libc.dl_iterate_phdr(visit, None)


def load_a_library():
    with loader:
        _ctypes.dlclose(ctypes.CDLL(library)._handle)


def fork():
    with loader:
        child = os.fork()
        if child == 0:
            os._exit(7)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7


def poll_memory():
    torch.cuda.mem_get_info()
    torch.cuda.memory_stats()


def copy_the_working_folder():
    copy = os.path.join(copies, str(rank))
    shutil.copytree(".", copy)
    shutil.rmtree(copy)


def repeat(chore):
    pauses = random.Random(f"{seed} {rank} {chore.__name__}")
    try:
        while not is_done.is_set():
            chore()
            rounds[chore.__name__] = rounds.get(chore.__name__, 0) + 1
            time.sleep(pauses.random() * (0.2 if chore is fork else 0.02))
    except Exception:
        errors.append(traceback.format_exc())


def make_model():
    return nn.Sequential(nn.Linear(256, 1024), nn.GELU(), nn.Linear(1024, 256))


def train(model, optimizer, batch):
    with set_checkpoint_early_stop(False):  # Stopping early is done by an exception.
        output = checkpoint(model, batch, use_reentrant=False)
    output.square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()


dist.init_process_group("gloo")
torch.manual_seed(seed)
sizes = random.Random(seed)
# The model on the CPU has real numbers. Its first step also imports all that training needs.
real, model = make_model(), make_model().cuda()
real_optimizer, optimizer = (torch.optim.AdamW(each.parameters()) for each in (real, model))
train(real, real_optimizer, torch.randn(4, 256))
train(model, optimizer, torch.ones(64, 256, device="cuda"))
poll_memory()

chores = (list_libraries, load_a_library, fork, poll_memory, copy_the_working_folder)
threads = [threading.Thread(target=repeat, args=(chore,)) for chore in chores]
for thread in threads:
    thread.start()
kept = []
for _ in range(steps):
    faulthandler.dump_traceback_later(120, exit=True)
    train(model, optimizer, torch.ones(sizes.randrange(32, 64), 256, device="cuda"))
    with torch.no_grad():
        work = dist.all_reduce(real[0].bias, async_op=True)
        while not work.is_completed():
            time.sleep(0)
        real[0].bias /= 2
    if sizes.random() < 0.2:
        torch.cuda.empty_cache()
    if rank == 1:
        kept.append(torch.empty(4 << 20, dtype=torch.uint8, device="cuda"))  # <- site
is_done.set()
for thread in threads:
    thread.join()

result = {
    "rank": rank,
    "errors": errors,
    "chores": sorted(rounds),
    "sum": sum(parameter.sum().item() for parameter in real.parameters()),
    "peak_allocated_bytes": torch.cuda.max_memory_allocated(),
    "peak_reserved_bytes": torch.cuda.max_memory_reserved(),
}
os.write(1, json.dumps(result).encode() + b"\n")
dist.destroy_process_group()

"""Runs workloads, and saves PyTorch's own account of each as NAME.torch.pickle.

Each argument is one run, as JSON. Several are forked, one after the other, from one import.
"""

import gc
import json
import os
import pickle
import signal
import sys

import torch
import torch._dynamo  # The optimizers import it, which takes seconds.
import workloads


def end_a_step():
    """Marks the moment of the snapshot, without touching the GPU's memory."""
    weight = torch.ones(1, requires_grad=True)
    weight.sum().backward()
    torch.optim.SGD([weight], lr=1).step()


def perform(name, workload, settings, devices, history, ending):
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = settings
    account = {"pid": os.getpid(), "device_count": torch.cuda.device_count()}
    account["version"] = tuple(map(int, torch.__version__.split(".")[:2]))
    if account["device_count"] >= devices:
        if history:
            torch.cuda.memory._record_memory_history(context="alloc", stacks="python")
        live = getattr(workloads, workload)()
        gc.collect()
        end_a_step()
        account["snapshot"] = torch.cuda.memory._snapshot()
        account["stats"] = [dict(torch.cuda.memory_stats(device)) for device in range(devices)]
    with open(f"{name}.torch.pickle", "wb") as file:
        pickle.dump(account, file)
    if ending == "killed":
        os.kill(os.getpid(), signal.SIGKILL)


def main():
    *forked, last = map(json.loads, sys.argv[1:])
    gc.freeze()  # Or every child would walk, and so copy, all that was imported.
    for run in forked:
        if os.fork() == 0:
            return perform(**run)
        os.wait()
    return perform(**last)


main()

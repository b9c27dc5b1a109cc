"""Fills the GPU: out_of_memory.py WAY FREE_BYTES. Sizes are shares of the second argument."""

import os
import subprocess
import sys

import driver
import torch
from telling import pytorchs_peaks, tell
from workloads import MIB, allocate

HOLD = "import driver; driver.start(); driver.allocate({}); print(flush=True); open(0).read()"


def share(percent):
    """A little less, so that no sum of shares is on the edge of fitting."""
    return percent * (int(sys.argv[2]) * 995 // 100_000 // (2 * MIB) * (2 * MIB))


def leak():
    model = torch.nn.Linear(256, 256).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    kept = []
    while True:
        kept.append(torch.empty(share(2), dtype=torch.uint8, device="cuda"))
        scratch = allocate(share(10))
        model(torch.ones(8, 256, device="cuda")).sum().backward()
        optimizer.step()
        del scratch


def outside_allocator():
    torch.empty(1, device="cuda")
    driver.allocate(share(60))
    allocate(share(60))


def other_process():
    variables = {**os.environ, "VRAMSHIM_DISABLE": "1"}
    neighbour = subprocess.Popen(
        [sys.executable, "-Bc", HOLD.format(share(60))],
        cwd=os.path.dirname(__file__),
        env=variables,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    if not neighbour.stdout.readline():
        tell(unavailable="a second process cannot use this GPU")
        sys.exit(1)
    try:
        allocate(share(60))
    finally:
        neighbour.communicate()


def fragmentation():
    """A fifth of each segment pins it, and then a larger one is needed."""
    blocks = [allocate(share(5)) for _ in range(16)]
    del blocks
    pairs = [(allocate(share(1)), allocate(share(4))) for _ in range(16)]
    pins = [pin for pin, _ in pairs]
    del pairs
    allocate(share(40))


try:
    globals()[sys.argv[1]]()
    tell(fits=True, **pytorchs_peaks())
except torch.cuda.OutOfMemoryError:
    allocated, reserved = torch.cuda.memory_allocated(), torch.cuda.memory_reserved()
    tell(fits=False, allocated_bytes=allocated, reserved_bytes=reserved, **pytorchs_peaks())
    raise

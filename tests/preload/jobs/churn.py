"""Allocates and frees without a pause, and obeys each line of its input.

"steps N" answers after N more steps, "churn N" after N short-lived allocations, "marks N" after N
large marks, and "oom" after an OOM. Each step keeps 2 MiB. At the end of its input it prints the
number of steps, and exits with 3.
"""

import base64
import ctypes
import os
import select
import sys
import time

cuda, shim = ctypes.CDLL("libcuda.so.1"), ctypes.CDLL(None)
context, pointer = ctypes.c_void_p(), ctypes.c_uint64()
cuda.cuInit(0)
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
cuda.cuCtxSetCurrent(context)
steps = 0


def allocate(size: int) -> int:
    return int(cuda.cuMemAlloc_v2(ctypes.byref(pointer), ctypes.c_size_t(size)))


def churn(count: int) -> None:
    for _ in range(count):
        assert allocate(512 + int.from_bytes(os.urandom(2), "little")) == 0
        cuda.cuMemFree_v2(pointer)


while True:
    while not select.select([sys.stdin], [], [], 0)[0]:
        churn(10)
        time.sleep(0.002)
    verb, _, count = sys.stdin.readline().strip().partition(" ")
    if not verb:
        break
    if verb == "oom":
        assert allocate(1 << 50) != 0
    for _ in range(int(count or 0)):
        if verb == "marks":
            shim.vramshim_mark(base64.b64encode(os.urandom(2200)))
        elif verb == "churn":
            churn(1)
        else:
            churn(100)
            assert allocate(2 << 20) == 0
            steps += 1
    print("done", flush=True)
print(steps)
sys.exit(3)

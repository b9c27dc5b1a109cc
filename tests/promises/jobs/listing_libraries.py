"""One thread stays inside dl_iterate_phdr, as threadpoolctl's does while it waits for the GIL.
The other makes calls that load no library, and so need no lock of the loader's."""

import ctypes
import json
import threading

import torch

inside, done = threading.Event(), threading.Event()
was_released = []


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p)
def visit(*_):
    inside.set()
    was_released.append(done.wait(60))
    return 1


weight = torch.empty(8, device="cuda", requires_grad=True)
optimizer = torch.optim.SGD([weight])
(weight * 2).sum().backward()
# An exception unwinds, and that lists the libraries itself. So it comes first.
try:
    torch.empty(1 << 50, device="cuda")
except torch.cuda.OutOfMemoryError:
    lister = threading.Thread(target=ctypes.CDLL(None).dl_iterate_phdr, args=(visit, None))
lister.start()
inside.wait()
torch.empty(1 << 26, device="cuda")
torch.empty(1 << 20, pin_memory=True)
with torch.profiler.record_function("range"), torch.cuda.nvtx.range("range"):
    (weight * 2).sum().backward()
    optimizer.step()
torch.cuda.synchronize()
torch.cuda.empty_cache()
done.set()
lister.join()
print(json.dumps({"was_held_up": not was_released[0]}))

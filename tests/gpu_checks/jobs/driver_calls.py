"""Allocates and frees through the driver alone, and prints what each call returned."""

import ctypes
import json

MIB = 1 << 20

driver = ctypes.CDLL("libcuda.so.1")
context, kept, freed, pinned, refused = (ctypes.c_void_p() for _ in range(5))
results = [
    driver.cuInit(0),
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0),
    driver.cuCtxSetCurrent(context),
    driver.cuMemAlloc_v2(ctypes.byref(kept), ctypes.c_size_t(6 * MIB)),
    driver.cuMemAlloc_v2(ctypes.byref(freed), ctypes.c_size_t(10 * MIB)),
    driver.cuMemHostAlloc(ctypes.byref(pinned), ctypes.c_size_t(2 * MIB), 0),
    driver.cuMemAlloc_v2(ctypes.byref(refused), ctypes.c_size_t(1 << 42)),
    driver.cuMemFree_v2(freed),
    driver.cuMemFreeHost(pinned),
]
print(json.dumps(results))

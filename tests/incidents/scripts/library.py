"""Stands for a library that takes its memory straight from the driver."""

import ctypes


def allocate(size):
    driver = ctypes.CDLL("libcuda.so.1")
    address = ctypes.c_uint64()
    if error := driver.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(size)):  # blame
        raise MemoryError(f"the driver is out of memory ({error})")
    return address

"""Takes memory from the driver in the way that its argument names, and tells how much."""

import os
import sys
from ctypes import byref, c_int, c_size_t, c_uint64

import driver
from driver import call, fetch
from telling import tell

SIZE = 64 << 20
NO_FLAGS = c_uint64(0)


def linear():
    call("cuMemFree_v2", driver.allocate(2 * SIZE))
    driver.allocate(SIZE)
    return SIZE


def pitched():
    pitch = c_size_t()
    fetch("cuMemAllocPitch_v2", byref(pitch), c_size_t(8100), c_size_t(8192), 4)
    return pitch.value * 8192


def array():
    # The width, the height, and in one word the format, float, and one channel.
    fetch("cuArrayCreate_v2", (c_uint64 * 3)(4096, 4096, 0x20 | 1 << 32))
    return SIZE


def managed():
    fetch("cuMemAllocManaged", c_size_t(SIZE), 1)
    return SIZE


def pinned():
    fetch("cuMemHostAlloc", c_size_t(SIZE), 0)
    return 0


def virtual():
    pinned_on_device_0 = (c_int * 8)(1, 0, 1, 0)
    handle = fetch("cuMemCreate", c_size_t(SIZE), pinned_on_device_0, NO_FLAGS)
    address = fetch("cuMemAddressReserve", c_size_t(SIZE), c_size_t(0), c_uint64(0), NO_FLAGS)
    call("cuMemMap", address, c_size_t(SIZE), c_size_t(0), handle, NO_FLAGS)
    call("cuMemSetAccess", address, c_size_t(SIZE), (c_int * 3)(1, 0, 3), c_size_t(1))
    call("cuMemRelease", handle)  # The mapping keeps it.
    return SIZE


def stream_ordered():
    stream = fetch("cuStreamCreate", 1)
    brief = fetch("cuMemAllocAsync", c_size_t(3 * SIZE), stream)
    fetch("cuMemAllocAsync", c_size_t(SIZE + 512), stream)
    call("cuMemFreeAsync", brief, stream)
    call("cuStreamSynchronize", stream)
    reserved, attribute = c_uint64(), 5
    call("cuMemPoolGetAttribute", fetch("cuDeviceGetDefaultMemPool", 0), attribute, byref(reserved))
    return reserved.value


def graph():
    stream, captured = fetch("cuStreamCreate", 1), c_uint64()
    call("cuStreamBeginCapture_v2", stream, 0)
    fetch("cuMemAllocAsync", c_size_t(SIZE), stream)
    call("cuStreamEndCapture", stream, byref(captured))
    call("cuGraphLaunch", fetch("cuGraphInstantiateWithFlags", captured, NO_FLAGS), stream)
    call("cuStreamSynchronize", stream)
    reserved, attribute = c_uint64(), 2
    call("cuDeviceGetGraphMemAttribute", 0, attribute, byref(reserved))
    return reserved.value


driver.start()
before = driver.free_bytes()
held = globals()[sys.argv[1]]()
tell(held_bytes=held, free_fell_by=before - driver.free_bytes())
os._exit(0)

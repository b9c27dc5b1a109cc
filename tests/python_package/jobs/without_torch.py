"""Annotates calls of the driver. Each allocation's size says where it was made."""

import asyncio
import contextlib
import ctypes
import inspect
import json
import sys
import threading
import warnings
import weakref

import vramshim

MIB = 1 << 20
cuda = ctypes.CDLL("libcuda.so.1")
context = ctypes.c_void_p()
facts = {}

with vramshim.profile() as before_any_gpu:
    vramshim.mark("too early")
assert cuda.cuInit(0) == 0
assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0


def allocate(size):
    address = ctypes.c_uint64()
    assert cuda.cuCtxSetCurrent(context) == 0
    assert cuda.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(size)) == 0
    return address


class Item:
    pass


@vramshim.phase("function")
def function(size):
    """Its own words."""
    allocate(size)
    raise KeyError


@vramshim.phase("generator")
def generator():
    allocate(11)
    try:
        facts["sent"] = yield Item()
        yield
    except KeyError:
        allocate(12)
        yield
    return "returned"


@vramshim.phase("coroutine")
async def coroutine():
    await asyncio.sleep(0)
    allocate(21)
    return "awaited"


async def bystander():
    allocate(22)


@vramshim.phase("stream")
async def stream():
    try:
        allocate(31)
        yield Item()
        await asyncio.sleep(0)
        yield Item()
    finally:
        await asyncio.sleep(0)
        allocate(33)


async def main():
    facts["awaited"], _ = await asyncio.gather(coroutine(), bystander())
    items = stream()
    facts["stream_keeps"] = weakref.ref(await items.__anext__())() is not None
    allocate(32)
    await items.aclose()
    facts["streamed"] = len([item async for item in stream()])


with vramshim.phase("outer"):
    with contextlib.suppress(KeyError):
        function(1)
    allocate(2)
    thread = threading.Thread(target=allocate, args=(3,))
    thread.start()
    thread.join()
allocate(4)

items = generator()
facts["generator_keeps"] = weakref.ref(next(items))() is not None
allocate(13)
items.send("hello")
items.throw(KeyError)
try:
    next(items)
except StopIteration as stop:
    facts["returned"] = stop.value
asyncio.run(main())


@vramshim.profile()
def pieces():
    first = allocate(8 * MIB)
    yield
    allocate(2 * MIB)
    cuda.cuMemFree_v2(first)


with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    vramshim.step(loss=0.25, epoch=1, skipped=None, text="high")
    vramshim.mark("saved \0 \udcff é")
    vramshim.step()
    list(pieces())
    usage = pieces.profile
    facts["profile"] = [usage.peak_bytes, usage.start_bytes, usage.growth_bytes]
facts |= {
    "warnings": [str(each.message) for each in caught],
    "kinds": [
        inspect.isgeneratorfunction(generator),
        inspect.iscoroutinefunction(coroutine),
        inspect.isasyncgenfunction(stream),
    ],
    "wrapped": [function.__doc__, hasattr(function, "__wrapped__")],
    "active": vramshim.is_active(),
    "too_early": before_any_gpu.not_measured,
    "printed": str(usage),
    "imported": sorted({"torch", "pandas", "wandb", "anthropic"} & set(sys.modules)),
}
if vramshim.is_active():
    facts["own_steps"] = [each["values"] for each in vramshim.load().steps()]
print(json.dumps(facts))

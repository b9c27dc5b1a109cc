"""Allocates from awkward places, and prints each allocation's stack as Python itself sees it.

ctypes lets go of the GIL around every call.
"""

import asyncio
import ctypes
import itertools
import json
import sys
import threading

cuda = ctypes.CDLL("libcuda.so.1")
context = ctypes.c_void_p()
assert cuda.cuInit(0) == 0
assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0

sizes = itertools.count(1000)
expected = {}


def note(case):
    """Returns a size that no other allocation has. The caller must allocate on the same line."""
    size, frame, stack = next(sizes), sys._getframe(1), []
    while frame is not None:
        code = frame.f_code
        stack.append({"file": code.co_filename, "line": frame.f_lineno, "function": code.co_name})
        frame = frame.f_back
    expected.setdefault(case, {})[size] = stack
    return ctypes.c_size_t(size)


def allocate(case):
    address = ctypes.c_uint64()
    assert cuda.cuCtxSetCurrent(context) == 0
    assert cuda.cuMemAlloc_v2(ctypes.byref(address), note(case)) == 0
    assert cuda.cuMemFree_v2(address) == 0


def run_source(source, file):
    exec(compile(source, file, "exec"), {"allocate": allocate})


def control_flow():
    for turn in range(20):  # Enough for the interpreter to specialise the calls.
        try:
            if turn % 2:
                raise ValueError
            allocate("control_flow")
        except ValueError:
            allocate("control_flow")
        finally:
            print(
                end="",
                flush=allocate("control_flow"),
            )
    [allocate("control_flow") for _ in range(2)]
    sorted([1, 2], key=lambda _: allocate("control_flow") or 0)


def special_methods():
    class Thing:
        allocate("special_methods")

        def __init__(self):
            allocate("special_methods")

        @property
        def size(self):
            return allocate("special_methods")

        def __del__(self):
            allocate("special_methods")

    return [Thing().size for _ in range(100)]


def generators():
    def inner():
        try:
            yield allocate("generators")
        except KeyError:
            yield allocate("generators")

    def outer():
        yield from inner()

    async def task():
        await asyncio.sleep(0)
        allocate("generators")

    list(outer())
    thrown_into = inner()
    next(thrown_into)
    thrown_into.throw(KeyError)
    asyncio.run(task())


def long_code():
    """Steps in lines and in bytecode that no single entry of a line table can hold."""
    call = "allocate('long_code')\n"
    wide = "x = [" + "len('')," * 300 + "]\n"
    run_source(call + "\n" * 70_000 + f"for _ in 1, 2:\n {wide}" + "\n" * 300 + f" {call}", "long")


def names():
    for name in ("café", "模型", "𠀀"):  # One, two and four bytes a character.
        run_source(f"def {name}(): allocate('names')\n{name}()", f'{name} "quoted".py')


def short_lived_code():
    """Each of these is likely to have the address of the one before."""
    for number in range(300):
        run_source("\n" * (number % 7) + "allocate('short_lived_code')", f"made{number:03}.py")


def recurse(depth, case):
    return recurse(depth - 1, case) if depth else allocate(case)


def threads():
    def work(depth):
        for _ in range(50):
            recurse(depth, "threads")

    workers = [threading.Thread(target=work, args=(depth,)) for depth in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def traced():
    """As under a debugger or a coverage tool, which change the bytecode from 3.12."""
    sys.settrace(lambda *_: sys.gettrace())
    recurse(2, "traced")
    sys.settrace(None)


for scenario in (
    control_flow,
    special_methods,
    generators,
    long_code,
    names,
    short_lived_code,
    threads,
    traced,
):
    scenario()
recurse(400, "deep")
recurse(900, "too_deep")
print(json.dumps({"version": sys.version.split()[0], "expected": expected}))

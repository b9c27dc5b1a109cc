"""Runs each case of a JSON file twice on PyTorch: as first set up, and then with a change.

PyTorch is imported once, and never starts CUDA in this process. Each run is a child with a
simulated GPU of its own.
"""

import contextlib
import ctypes
import json
import os
import subprocess
import sys
import traceback
import warnings
from pathlib import Path

import torch


class LibraryOutOfMemoryError(Exception):
    pass


class Program:
    """Each method is an operation of workloads.py."""

    def __init__(self):
        self.tensors = {}
        self.buffers = {}
        self.streams = [torch.cuda.current_stream(), torch.cuda.Stream(), torch.cuda.Stream()]
        self.driver = ctypes.CDLL("libcuda.so.1")
        self.graph = None
        self.context = contextlib.ExitStack()

    def allocate(self, name, size, stream):
        with torch.cuda.stream(self.streams[stream] if stream else None):
            self.tensors[name] = torch.empty(size, dtype=torch.uint8, device="cuda")

    def free(self, name):
        del self.tensors[name]

    def use_on(self, name, stream):
        self.tensors[name].record_stream(self.streams[stream])

    def empty_cache(self):
        torch.cuda.empty_cache()

    def cap(self, fraction):
        torch.cuda.set_per_process_memory_fraction(fraction)

    def library_allocate(self, name, size):
        self.buffers[name] = ctypes.c_uint64()
        if self.driver.cuMemAlloc_v2(ctypes.byref(self.buffers[name]), ctypes.c_size_t(size)):
            raise LibraryOutOfMemoryError

    def library_free(self, name):
        self.driver.cuMemFree_v2(self.buffers.pop(name))

    def begin_capture(self):
        self.graph = torch.cuda.CUDAGraph()
        self.context.enter_context(torch.cuda.stream(self.streams[2]))
        self.graph.capture_begin()

    def end_capture(self):
        self.graph.capture_end()
        self.context.close()

    def drop_graph(self):
        self.graph = None


def perform(operations, conf):
    torch.cuda.memory._set_allocator_settings(conf)
    program = Program()
    fits, done = True, 0
    try:
        for name, *arguments in operations:
            done += 1
            getattr(program, name)(*arguments)
    except (torch.cuda.OutOfMemoryError, LibraryOutOfMemoryError):
        fits = False
    stats = torch.cuda.memory_stats()
    return program, {
        "pid": os.getpid(),
        "fits": fits,
        "done": done,
        "peak_reserved": stats["reserved_bytes.all.peak"],
        "retries": stats["num_alloc_retries"],
    }


def await_sample(report, recordings):
    """A run of a few milliseconds could end before the GPU's free memory is first read."""
    (own,) = Path(recordings).glob(f"*/*-{os.getpid()}-*")
    command = [report, "whatif", own, "--conf", "", "--json"]
    while b"free memory was not recorded" in subprocess.check_output(command):
        pass


def run(folder, operations, setup, event_polls, is_recorded):
    folder.mkdir()
    if os.fork() == 0:
        try:
            os.environ["GPUSIM_DIR"] = str(folder)
            os.environ["GPUSIM_CAPACITY"] = str(setup["capacity"])
            os.environ["GPUSIM_EVENT_POLLS"] = str(event_polls)
            _program, result = perform(operations, setup["conf"])
            if is_recorded and result["fits"]:
                await_sample(*sys.argv[2:])
            (folder / "result.json").write_text(json.dumps(result))
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(0)
    os.wait()
    return json.loads((folder / "result.json").read_text())


def main():
    warnings.simplefilter("ignore")
    results = []
    for number, case in enumerate(json.loads(Path(sys.argv[1]).read_text())):
        operations, polls = case["operations"], case["event_polls"]
        first = run(Path(f"first{number}").resolve(), operations, case["first"], polls, True)
        # A recording ends at the request that failed, so the rerun goes no further.
        reached = operations[: first["done"]]
        second = run(Path(f"second{number}").resolve(), reached, case["second"], polls, False)
        results.append({"first": first, "second": second})
    print(json.dumps(results))


main()

"""Small PyTorch programs, each forked from one import.

An allocation that a test looks for has a size of its own, and a line that it looks for has a tag.
"""

import contextlib
import gc
import json
import multiprocessing
import os
import sys
import threading
import time
import traceback

import torch
import torch._dynamo  # The optimizers import it, which takes seconds.
from torch import nn
from torch.profiler import ProfilerActivity, profile, record_function
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader

PROGRAMS = {}


def program(function):
    PROGRAMS[function.__name__] = function


def allocate(size):
    return torch.empty(size, dtype=torch.uint8, device="cuda")  # tag: allocate


def weights(count):
    return torch.ones(count, device="cuda", requires_grad=True)


@program
def blocks():
    first = allocate(1001)  # tag: first
    side = torch.cuda.Stream()
    with torch.cuda.stream(side):
        allocate(1002)
    allocate((20 << 20) - 600_000)  # Too little would be left to split its segment.
    return {"side": side.cuda_stream, "torch": torch.__version__, "python": sys.version.split()[0]}


@program
def settings():
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "max_split_size_mb:64"
    allocate(1)


@program
def changed_settings():
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "max_split_size_mb:64,expandable_segments:True"
    allocate(1)
    torch.cuda.memory._set_allocator_settings("roundup_power2_divisions:4")
    now = torch.cuda.memory._snapshot()["allocator_settings"]
    return {"expandable": now["expandable_segments"], "max_split_size": now["max_split_size"]}


@program
def backward():
    """Anomaly mode keeps each node's forward stack, and a hook hears when the node has run."""
    layer = nn.TransformerEncoderLayer(32, 4, 64, batch_first=True).cuda()
    with torch.autograd.detect_anomaly(check_nan=False):
        loss = layer(torch.ones(4, 9, 32, device="cuda")).square().mean()
    nodes, waiting, ran = set(), [loss.grad_fn], []

    def mark(node):
        ran.append({"name": node.name(), "traceback": node.metadata.get("traceback_")})
        allocate(700_001 + 2 * len(ran))

    while waiting:
        node = waiting.pop()
        if node is not None and node not in nodes:
            nodes.add(node)
            node.register_hook(lambda *_, node=node: mark(node))
            waiting += [following for following, _ in node.next_functions]
    loss.backward()  # tag: backward
    return ran


class Scratch(torch.autograd.Function):
    @staticmethod
    def forward(_, tensor):
        return tensor.clone()

    @staticmethod
    def backward(_, gradient):
        allocate(2001)  # tag: custom backward
        return gradient


@program
def python_in_backward():
    result = Scratch.apply(weights(8))  # tag: custom forward
    result.sum().backward()  # tag: custom call

    def block(tensor):
        allocate(2002)
        return tensor.sin()  # tag: recomputed

    result = checkpoint(block, weights(3001), use_reentrant=True)  # tag: checkpoint
    result.sum().backward()  # tag: reentrant call


@program
def hooks():
    def hook(_):
        allocate(2004)

    middle = weights(8).sin()
    loss = middle.sum()
    for tensor in (middle, loss):
        tensor.register_hook(hook)
    loss.backward()  # tag: hooked call


@program
def failed_backward():
    doomed = weights(8)
    doomed.register_hook(lambda _: 1 / 0)
    with contextlib.suppress(ZeroDivisionError):
        doomed.sum().backward()
    allocate(2003)  # tag: after failure
    weights(3002).sin().sum().backward()  # tag: second try


@program
def backward_on_threads():
    def left():
        for _ in range(30):
            weights(3003).sin().sum().backward()  # tag: left

    def right():
        for _ in range(30):
            weights(3004).cos().sum().backward()  # tag: right

    allocate(1)
    workers = [threading.Thread(target=work) for work in (left, right)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


@program
def scopes():
    allocate(4000)
    with record_function("outer"):
        with contextlib.suppress(KeyError), record_function("inner"):
            allocate(4001)
            raise KeyError
        allocate(4002)
        weights(3005).sin().sum().backward()
    first, second = record_function("first"), record_function("second")
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    second.__exit__(None, None, None)
    allocate(4003)
    with torch.no_grad():
        allocate(4004)
    with torch.inference_mode():
        allocate(4005)


@program
def steps():
    """Three steps of two optimizers, each over two accumulated batches."""
    first, second = weights(3006), weights(3007)
    optimizers = [torch.optim.Adam([first]), torch.optim.SGD([second], lr=1, momentum=0.9)]
    for step in range(3):
        for _ in range(2):
            allocate(5000 + step)
            (first.sum() + second.sum()).backward()
        for optimizer in optimizers:
            allocate(5010 + step)
            optimizer.step()
            optimizer.zero_grad()


@program
def profiler():
    allocate(1)
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True, with_stack=True) as seen:
        with record_function("profiled"):
            allocate(6001)
        weights(8).sin().sum().backward()
    with record_function("afterwards"):
        allocate(6002)
    return [
        [event.name(), event.nbytes()]
        for event in seen.profiler.kineto_results.events()
        if event.name() in ("[memory]", "profiled", "SinBackward0")
    ]


@program
def own_history():
    heard = []
    allocate(7001)
    torch._C._cuda_attach_out_of_memory_observer(lambda *arguments: heard.append(arguments))
    torch.cuda.memory._record_memory_history(stacks="python")
    allocate(7002)
    with contextlib.suppress(torch.cuda.OutOfMemoryError):
        allocate(1 << 45)
    (trace, *_) = torch.cuda.memory._snapshot()["device_traces"]
    torch.cuda.memory._record_memory_history(None)
    allocate(7003)
    return {"sizes": [e["size"] for e in trace if e["action"] == "alloc"], "ooms": len(heard)}


@program
def workers():
    held = [allocate(8001)]
    for batch in DataLoader(range(8), batch_size=2, num_workers=2, multiprocessing_context="fork"):
        batch.cuda()
    child = multiprocessing.get_context("fork").Process(target=held.clear)
    child.start()
    child.join()
    allocate(8002)
    held.clear()
    return {"child": child.pid, "status": child.exitcode}


@program
def spawn():
    held = allocate(9001)
    source = "import torch; torch.empty(9002, dtype=torch.uint8, device='cuda')"
    child = multiprocessing.get_context("spawn").Process(target=exec, args=(source, {}))
    del sys.modules["__main__"].__file__  # Spares the child this file's imports.
    child.start()
    child.join()
    return {"child": child.pid, "status": child.exitcode}


@program
def ooms():
    for _ in range(2):
        with contextlib.suppress(torch.cuda.OutOfMemoryError):
            allocate(1 << 45)  # tag: oom


@program
def mended_by_retry():
    total = torch.cuda.get_device_properties(0).total_memory
    allocate(total // 2)
    allocate(total // 2 + (64 << 20))
    return torch.cuda.memory_stats()["num_alloc_retries"]


@program
def capped():
    """The fraction is set before there is a context, and so before the recording begins."""
    with contextlib.suppress(ValueError, RuntimeError):
        torch.cuda.set_per_process_memory_fraction(1.5, 0)
    torch.cuda.set_per_process_memory_fraction(0.1, 0)
    with contextlib.suppress(torch.cuda.OutOfMemoryError):
        allocate(torch.cuda.get_device_properties(0).total_memory // 5 + 1)
    return torch.cuda.get_device_properties(0).total_memory // 5 + 1


@program
def stamped():
    """Each allocation between two readings of the clock, for long enough that stamps are in use."""
    allocate(1)
    spans = []
    while len(spans) < 500 or spans[-1][1] - spans[0][0] < 50_000_000:
        before = time.monotonic_ns()
        allocate(7001)
        spans.append((before, time.monotonic_ns()))
    return spans


@program
def irregular_steps():
    """The second optimizer has a turn in every other step."""
    weight = weights(3008)
    optimizers = [torch.optim.SGD([weight], lr=1) for _ in range(2)]
    for step in range(5):
        loss = weight.sum()
        allocate(5100 + step)
        loss.backward()
        for optimizer in optimizers[: 1 + (step + 1) % 2]:
            optimizer.step()


@program
def oom_in_optimizer():
    weight = weights(3010)
    optimizer = torch.optim.SGD([weight], lr=1)
    for size in (1, 1, 1 << 45):
        weight.sum().backward()
        with contextlib.suppress(torch.cuda.OutOfMemoryError):
            optimizer.step(lambda size=size: torch.empty(size, device="cuda"))


def under(name, value):
    os.environ[name] = value
    weight = weights(3009)
    weight.sin().sum().backward()
    torch.optim.SGD([weight], lr=1).step()


@program
def without_phases():
    under("VRAMSHIM_PHASES", "0")


@program
def without_stacks():
    under("VRAMSHIM_STACKS", "none")


@program
def without_caching():
    under("PYTORCH_NO_CUDA_MEMORY_CACHING", "1")


@program
def pluggable():
    """Host memory will do, since nothing touches it."""
    allocator = torch.cuda.memory.CUDAPluggableAllocator("libc.so.6", "malloc", "free")
    torch.cuda.memory.change_current_allocator(allocator)
    return allocate(100).numel()


def perform(name):
    """Leaves NAME.json and NAME.stderr."""
    with open(f"{name}.stderr", "w") as log, open(f"{name}.json", "w") as out:
        os.dup2(log.fileno(), 2)
        try:
            json.dump({"pid": os.getpid(), "result": PROGRAMS[name]()}, out)
        except BaseException:
            traceback.print_exc()


if __name__ == "__main__":
    gc.freeze()  # Or every child would walk, and so copy, all that was imported.
    for chosen in sys.argv[1:] or PROGRAMS:
        if os.fork() == 0:
            perform(chosen)
            os._exit(0)
        os.wait()

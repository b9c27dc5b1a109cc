"""Training loops, each forked from one import. Each leaves NAME.json with what really was so."""

import contextlib
import ctypes
import gc
import json
import os
import sys
import time
import traceback

import torch
import torch._dynamo  # The optimizers import it, which takes seconds.
import torch.distributed as dist
from torch import nn
from torch.distributed.algorithms.ddp_comm_hooks.debugging_hooks import noop_hook
from torch.nn.parallel import DistributedDataParallel
from torch.profiler import record_function
from torch.testing._internal.distributed.fake_pg import FakeStore
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader

PROGRAMS = {}
# A batch is as large as a weight, and both as large as cuBLASLt's workspace.
WIDTH = 512


def program(function):
    PROGRAMS[function.__name__] = function


class Block(nn.Module):
    def __init__(self, **options):
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH, **options)
        self.up = nn.Linear(WIDTH, 2 * WIDTH, **options)
        self.down = nn.Linear(2 * WIDTH, WIDTH, **options)
        self.gate = nn.Linear(WIDTH, WIDTH, **options)

    def forward(self, x):
        return self.gate(x) + self.down(nn.functional.gelu(self.up(self.norm(x))))


class Network(nn.Module):
    def __init__(self, reentrant=None, **options):
        super().__init__()
        self.first = nn.Linear(WIDTH, WIDTH, **options)
        self.blocks = nn.ModuleList(Block(**options) for _ in range(2))
        self.reentrant = reentrant

    def forward(self, x):
        x = self.first(x)
        for block in self.blocks:
            reentrant = self.reentrant
            x = block(x) if reentrant is None else checkpoint(block, x, use_reentrant=reentrant)
        return x


def batch():
    return torch.empty(WIDTH, WIDTH).cuda()


def addresses(tensors):
    on_gpu = (each for each in tensors if torch.is_tensor(each) and each.is_cuda)
    return sorted({tensor.untyped_storage().data_ptr() for tensor in on_gpu})


def truth(optimizer, **more):
    parameters = [each for group in optimizer.param_groups for each in group["params"]]
    return {
        "parameter": addresses(parameters),
        "gradient": addresses(each.grad for each in parameters),
        "optimizer_state": addresses(v for s in optimizer.state.values() for v in s.values()),
        **more,
    }


def train(model, optimizer=None, steps=3, micro_batches=1, set_to_none=True):
    optimizer = optimizer or torch.optim.AdamW(model.parameters())
    peaks, ends = [], []
    for _ in range(steps):
        torch.cuda.reset_peak_memory_stats()
        optimizer.zero_grad(set_to_none)
        for _ in range(micro_batches):
            x = batch()
            loss = model(x).square().mean()
            loss.backward()
        nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], 1.0)
        optimizer.step()
        peaks.append(torch.cuda.max_memory_allocated())
        ends.append(torch.cuda.memory_allocated())
    return finish(truth(optimizer, input=addresses([x]), peaks=peaks, ends=ends))


def finish(result):
    """Ends at once, so that the recording ends with everything still in place."""
    with open(f"{os.environ['PROGRAM']}.json", "w") as out:
        json.dump({"pid": os.getpid(), "result": result}, out)
    os._exit(0)


@program
def plain():
    train(Network().cuda())


@program
def built_on_the_gpu():
    model = Network(device="cuda")
    train(model, torch.optim.SGD(model.parameters(), 0.1, momentum=0.9), set_to_none=False)


@program
def bare_tensors():
    weights = [torch.empty(WIDTH, 768, device="cuda", requires_grad=True)]
    weights.append(torch.empty(768, 96, device="cuda", requires_grad=True))
    train(lambda x: (x @ weights[0]).relu() @ weights[1], torch.optim.Adagrad(weights))


@program
def accumulation():
    train(Network().cuda(), micro_batches=4)


@program
def checkpointing():
    train(Network(reentrant=False).cuda())


@program
def reentrant_checkpointing():
    train(Network(reentrant=True).cuda())


def replicated(**options):
    dist.init_process_group("fake", store=FakeStore(), rank=0, world_size=2)
    model = DistributedDataParallel(Network().cuda(), **options)
    model.register_comm_hook(None, noop_hook)  # The fake group's all-reduce has no result.
    return model


@program
def ddp():
    train(replicated())


@program
def ddp_with_views():
    train(replicated(gradient_as_bucket_view=True))


@program
def amp():
    """The second of four batches overflows."""
    model = Network().cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    scaler = torch.amp.GradScaler()
    for overflows in (0.0, 1.0, 0.0, 0.0):
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.float16):
            loss = model(batch()).square().mean()
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        found = scaler._found_inf_per_device(optimizer)  # No kernel has really run.
        found.update(dict.fromkeys(found, torch.tensor([overflows])))
        scaler.step(optimizer)
        scaler.update()
    finish(truth(optimizer))


@program
def closure():
    """As Lightning does it: all the rest runs inside the optimizer's call."""
    model = Network().cuda()
    optimizer = torch.optim.Adam(model.parameters())

    def compute():
        optimizer.zero_grad()
        loss = model(batch()).square().mean()
        loss.backward()
        return loss

    for _ in range(3):
        optimizer.step(compute)
    finish(truth(optimizer))


@program
def trimmed():
    os.environ["VRAMSHIM_MAX_SIZE"] = "16M"
    model = Network().cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    shim = ctypes.CDLL(None)
    with record_function("fit"):
        for _ in range(40):
            optimizer.zero_grad()
            model(batch()).square().mean().backward()
            optimizer.step()
            for _ in range(500):
                shim.vramshim_mark(os.urandom(1000).hex().encode())
    finish(truth(optimizer))


@program
def snapshot():
    torch.cuda.memory._record_memory_history(stacks="python")
    model = Network().cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(3):
        optimizer.zero_grad()
        model(batch()).square().mean().backward()
        optimizer.step()
    torch.cuda.memory._dump_snapshot("snapshot.pickle")
    finish(truth(optimizer))


@program
def first_forward_fails():
    model = Network().cuda()
    model.blocks[1].register_forward_hook(lambda *_: torch.empty(1 << 40, device="cuda"))
    saved = set()

    def save(tensor):
        saved.update(addresses([tensor]))
        return tensor.detach()

    with (
        contextlib.suppress(torch.cuda.OutOfMemoryError),
        torch.autograd.graph.saved_tensors_hooks(save, lambda tensor: tensor),
    ):
        x = batch()
        model(x)
    finish(sorted(saved - set(addresses([x, *model.parameters()]))))


class Slow(torch.utils.data.Dataset):
    def __len__(self):
        return 4

    def __getitem__(self, index):
        time.sleep(0.05)
        return torch.empty(WIDTH, WIDTH)


@program
def annotated():
    os.environ["VRAMSHIM_SAMPLE_MS"] = "5"
    model = Network().cuda()
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    for index, sample in enumerate(DataLoader(Slow())):
        if index == 2:
            with record_function("validation"), record_function("first half"), torch.no_grad():
                model(torch.empty(16 * WIDTH, WIDTH, device="cuda"))
        model(sample.cuda()).sum().backward()
        optimizer.step()
        with record_function(f"vramshim:loss={4 - index}.5,epoch=0"):
            pass
    finish(None)


@program
def nvtx():
    torch.cuda.nvtx.range_push("outer")
    with torch.cuda.nvtx.range("inner"):
        kept = batch()
    finish([kept.nbytes, os.environ.get("NVTX_INJECTION64_PATH")])


@program
def own_steps():
    """A step is two of the optimizer's."""
    model = Network().cuda()
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    for index in range(7):
        model(batch()).sum().backward()
        optimizer.step()
        if index % 2 == 0:
            ctypes.CDLL(None).vramshim_step()
    finish(None)


@program
def inference():
    model = Network().cuda()
    outputs = []
    with torch.no_grad():
        for _ in range(30):
            x = batch()
            outputs.append(model(x))
    finish(outputs[0].nbytes)


@program
def operators():
    os.environ["VRAMSHIM_OPERATORS"] = "1"
    layer = nn.Linear(WIDTH, 300).cuda()
    x = batch()
    kept = [layer(x).tanh() for _ in range(5)]
    kept[0].sum().backward()
    finish(kept[0].nbytes)


@program
def labelled():
    shim = ctypes.CDLL(None)
    shim.vramshim_allocated_bytes.restype = ctypes.c_int64
    shim.vramshim_peak_allocated_bytes.restype = ctypes.c_int64
    table = torch.empty(3000, 100, device="cuda")
    address = ctypes.c_void_p(table.data_ptr())
    shim.vramshim_label(address, b"embed.table", b"[3000, 100]", b"float32", 0)
    torch.empty(1 << 20, device="cuda")
    ours = [shim.vramshim_allocated_bytes(0), shim.vramshim_peak_allocated_bytes(0)]
    theirs = [torch.cuda.memory_allocated(), torch.cuda.max_memory_allocated()]
    shim.vramshim_reset_peak(0)
    ours.append(shim.vramshim_peak_allocated_bytes(0))
    del table
    shim.vramshim_module_push(b"layers.3.mlp")
    successor = torch.empty(3000, 100, device="cuda")
    shim.vramshim_module_pop()
    finish({"ours": ours, "theirs": theirs, "reused": successor.data_ptr() == address.value})


@program
def collector():
    gc.disable()
    cycle = [torch.empty(1001, dtype=torch.uint8, device="cuda")]
    cycle.append(cycle)
    del cycle
    gc.collect()
    torch.empty(1002, dtype=torch.uint8, device="cuda")
    finish(None)


if __name__ == "__main__":
    gc.freeze()  # Or every child would walk, and so copy, all that was imported.
    for name in sys.argv[1:] or PROGRAMS:
        if os.fork() == 0:
            os.environ["PROGRAM"] = name
            try:
                PROGRAMS[name]()
            finally:
                with open(f"{name}.error", "w") as log:
                    traceback.print_exc(file=log)
                os._exit(1)
        os.wait()

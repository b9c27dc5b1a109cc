"""Beneath real PyTorch, every row of the account equals the simulator's truth."""

import pytest
from account_jobs import PROGRAMS, neighbour, private_runtime_library, rows

from harness import GIB, MIB
from harness.paths import built

pytestmark = pytest.mark.simulator

# Each OOM marks a moment, and prints what PyTorch and the driver said of it.
CROWDED = """
    import ctypes, json, sys, torch

    def take(mebibytes):
        return torch.empty(mebibytes << 20, dtype=torch.uint8, device="cuda")

    def fail():
        try:
            take(3500)
        except torch.OutOfMemoryError:
            pass
        truth = dict.fromkeys(["live", "waiting", "free_cache", "private_cache"], 0)
        for segment in torch.cuda.memory_snapshot():
            cache = "private_cache" if any(segment["segment_pool_id"]) else "free_cache"
            for block in segment["blocks"]:
                row = {"active_allocated": "live", "inactive": cache}.get(block["state"], "waiting")
                truth[row] += block["size"]
        truths.append(truth | {"free": torch.cuda.mem_get_info()[0]})

    truths = []
    weights, small = take(400), take(3)
    library, sleeper = ctypes.CDLL(sys.argv[1]), ctypes.CDLL(sys.argv[2])
    library.PluginAllocate(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(150 << 20))
    allocator = torch.cuda.memory.CUDAPluggableAllocator(sys.argv[2], "Allocate", "Free")
    pool = torch.cuda.MemPool(allocator.allocator())
    with torch.cuda.use_mem_pool(pool):
        cache, scratch = take(256), take(64)
    del scratch
    for change in (lambda: None, sleeper.Sleep, sleeper.Wake):
        change()
        fail()
    print(json.dumps(truths), flush=True)
    import os; os._exit(0)
"""


@pytest.mark.parametrize("expandable", [False, pytest.param(True, marks=pytest.mark.long)])
def test_every_row_with_a_library_a_neighbour_and_sleep(torch_machine, torch_env, expandable):
    if not any(version in torch_env.name for version in ("2.16", "2.10")):
        pytest.skip("needs pools with an allocator of their own")
    machine = torch_machine.configure(capacity=4 * GIB)
    with neighbour(machine) as neighbour_pid:
        result = machine.python(
            CROWDED,
            private_runtime_library(),
            built(PROGRAMS / "libsleeper.so"),
            env={"PYTORCH_CUDA_ALLOC_CONF": f"expandable_segments:{expandable}"},
        )
    theirs = machine.ledger().of(pid=neighbour_pid)
    outside = {
        "plugin_static.so": 150 * MIB,
        "context": machine.ledger().of(pid=result.pid).context_bytes,
        "other_processes": theirs.device_bytes + theirs.context_bytes,
    }
    awake, asleep, woken = result.json()
    assert awake == woken
    assert (awake["private_cache"], asleep["free"] - awake["free"]) == (64 * MIB, 320 * MIB)
    asleep["live"] -= 256 * MIB
    asleep["private_cache"] = 0

    (process,) = machine.report_json("explain")["processes"]
    accounts = [oom["account"] for oom in process["ooms"]]
    for account, truth in zip(accounts, (awake, asleep, woken), strict=True):
        assert rows(account) == {name: size for name, size in truth.items() if size} | outside
    assert [account["asleep_bytes"] for account in accounts] == [0, 320 * MIB, 0]
    at_peak = rows(process["devices"][0]["peak"]["account"])
    assert at_peak.items() >= (outside | {"live": 723 * MIB, "free": awake["free"]}).items()

    (device,) = machine.report_json("top", "--by", "library", "--at", "oom:2")["devices"]
    assert device["account"] == accounts[1]
    (library,) = device["libraries"]
    assert library["holders"][0]["site"]["file"].endswith("job1.py")
    assert "320.0 MiB is asleep" in " ".join(machine.report("top", "--at", "oom:2").split())


BYPASSED = """
    import os, sys, torch

    if len(sys.argv) > 1:
        allocator = torch.cuda.memory.CUDAPluggableAllocator(sys.argv[1], "Allocate", "Free")
        torch.cuda.memory.change_current_allocator(allocator)

    def load():
        return torch.empty(96 << 20, dtype=torch.uint8, device="cuda")

    def work():
        return torch.empty(20 << 20, dtype=torch.uint8, device="cuda")

    kept = load()
    work()
    try:
        len(sys.argv) > 1 or torch.empty(5 << 30, dtype=torch.uint8, device="cuda")
    except RuntimeError:
        pass
    os._exit(0)
"""


@pytest.mark.parametrize(
    ("env", "owner"),
    [
        ({"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}, "PyTorch"),
        pytest.param({"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}, "PyTorch", marks=pytest.mark.long),
        ({}, "libsleeper.so"),
    ],
    ids=["async", "caching-off", "pluggable"],
)
def test_without_the_caching_allocator_tensors_still_have_lines(torch_machine, env, owner):
    arguments = [] if env else [built(PROGRAMS / "libsleeper.so")]
    torch_machine.configure(capacity=4 * GIB).python(BYPASSED, *arguments, env=env)

    (top,) = torch_machine.report_json("top")["devices"]
    held = [(each["site"]["function"], each["bytes"]) for each in top["holders"]]
    assert held == [("load", 96 * MIB), ("work", 20 * MIB)]

    (process,) = torch_machine.report_json("explain")["processes"]
    (device,) = process["devices"]
    assert rows(device["peak"]["account"])[owner] == 116 * MIB
    assert device["driver_bytes"] == torch_machine.ledger().device_bytes
    assert "opaque_pool" not in [caveat["kind"] for caveat in process["caveats"]]
    assert [oom["site"]["function"] for oom in process["ooms"]] == ["<module>"] * bool(env)
    assert "in load" in torch_machine.report("explain")

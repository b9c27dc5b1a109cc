"""Every family of allocation: the model's state equals the simulator's at each marked moment."""

import json
from collections import Counter

import pytest
from cuda_jobs import (
    PROGRAMS,
    codes,
    driver_script,
    events,
    gaps,
    library,
    marks,
    run_unchanged,
)

from harness.gpu import GIB, MIB
from harness.paths import SHIM, built

pytestmark = pytest.mark.simulator

CONTEXT_BYTES = 5 * MIB


def assert_replays_to_the_ledger(machine, seed, rounds, steps, **options):
    machine.configure(devices=2, capacity=2 * GIB, context_bytes=CONTEXT_BYTES)
    command = [built(PROGRAMS / "random_families"), str(seed), str(rounds), str(steps)]
    truths = [json.loads(line) for line in machine.run(command, **options).stdout.splitlines()]
    assert len(truths) == rounds + 1

    text = (machine.folder / "gpusim" / "ledger.tsv").read_text()
    entries = iter(machine.ledger().entries)
    held, read = Counter(), 0
    for number, (truth, state) in enumerate(zip(truths, marks(machine), strict=True)):
        for _ in range(text.count("\n", read, truth["ledger"])):
            entry = next(entries)
            held[entry.account, entry.device] += entry.change
        read = truth["ledger"]

        devices = [state["devices"][index] for index in "01"]
        assert {
            "bytes": [device["bytes"] for device in devices],
            "contexts": [device["contexts"] * CONTEXT_BYTES for device in devices],
            "pinned": state["pinned"],
            "pools": devices[0]["pools"] | devices[1]["pools"],
            "exports": sum(device["exports"] for device in devices),
        } == {
            "bytes": [held["device", 0], held["device", 1]],
            "contexts": [held["context", 0], held["context", 1]],
            "pinned": held["host", -1],
            "pools": truth["pools"],
            "exports": truth["exports"],
        }, f"at mark {number}"
    assert machine.ledger().refusals
    assert {entry.operation for entry in machine.ledger().entries} >= {
        *["cuMemAlloc", "cuArrayCreate", "cuMemHostAlloc", "cuMemHostRegister", "cuMemCreate"],
        *["cuMemAllocAsync", "cuMemAllocFromPoolAsync", "cuMemPoolTrimTo", "cuStreamSynchronize"],
        *["cuGraphLaunch", "cuDeviceGraphMemTrim", "cuCtxDestroy", "cuDevicePrimaryCtxReset"],
    }


@pytest.mark.parametrize("seed", range(2))
def test_eight_threads_in_turn_replay_to_the_ledger_at_every_step(machine, seed):
    assert_replays_to_the_ledger(machine, seed, rounds=2500, steps=0)
    assert [gap.split()[1:3] for gap in sorted(gaps(machine))] == [
        ["Managed", "memory"],
        ["The", "size"],
    ]


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(2, 30))]
)
def test_eight_threads_at_once_replay_to_the_ledger_whenever_they_meet(machine, seed):
    assert_replays_to_the_ledger(machine, seed, rounds=100, steps=12)


@pytest.mark.parametrize("route", ["linked", "dlsym", "resolver_v2", "resolver_later"])
def test_a_pool_and_a_graph_count_for_what_they_hold_and_not_for_requests(machine, route):
    stages = [
        (["retain 0", "alloc_async a 3", "alloc_async b 40"], 64, [43 * MIB, 64 * MIB]),
        (["free b", "wait"], 32, [3 * MIB, 32 * MIB]),
        (["capture", "alloc_captured c 10", "end_capture"], 32, [3 * MIB, 32 * MIB]),
        (["launch", "launch"], 42, [3 * MIB, 32 * MIB]),
    ]
    commands = [command for stage, _, _ in stages for command in [*stage, "mark"]]
    assert not any(codes(run_unchanged(machine, driver_script(commands, route))))
    devices = [state["devices"]["0"] for state in marks(machine)]
    assert [(device["bytes"], *device["pools"].values()) for device in devices] == [
        (held * MIB, pool) for _, held, pool in stages
    ]
    assert gaps(machine) == []


def test_exports_pinned_memory_and_calls_that_take_unknown_amounts_are_known(machine):
    commands = ["retain 0", "alloc a 3", "alloc b 5", "pin 7", "load", "mark", "export b", "mark"]
    machine.run(driver_script([*commands, "free b", "mark", "reset 0", "context c 0 v4", "mark"]))
    assert [
        (state["pinned"] // MIB, device["exports"], device["exported"] // MIB, device["contexts"])
        for state in marks(machine)
        for device in state["devices"].values()
    ] == [(7, 0, 0, 1), (7, 1, 5, 1), (7, 1, 0, 1), (0, 1, 0, 1)]
    calls = [call["function"] for call in events(machine, "driver_call")]
    assert [call for call in calls if call != "cuCtxSetLimit"] == [
        *["cuDevicePrimaryCtxRetain", "cuModuleLoadData", "cuIpcGetMemHandle"],
        *["cuDevicePrimaryCtxReset", "cuCtxCreate"],
    ]


# During a global capture: a first use of device 1, which has no context, and calls after which the
# shim asks about pools and graphs.
DELICATE = [
    *["retain 0", "capture", "alloc_captured a 2", "end_capture", "alloc_async b 3", "capture"],
    *["create h 2 1", "alloc_async c 40", "launch", "alloc_captured d 2", "end_capture"],
]


def test_the_shim_makes_no_context_and_breaks_no_capture(machine):
    result = run_unchanged(machine.configure(devices=2), driver_script(DELICATE, "linked"))
    assert not any(codes(result))
    assert machine.ledger().of(device=1).context_bytes == 0
    assert gaps(machine) == []


@pytest.mark.parametrize(
    ("commands", "complaint"),
    [(DELICATE, "results changed"), (["create h 2 1"], "use of the GPU changed")],
)
def test_the_simulator_tells_on_a_preload_that_does(machine, commands, complaint):
    env = {"LD_PRELOAD": f"{library('careless_preload')}:{SHIM}"}
    with pytest.raises(AssertionError, match=complaint):
        run_unchanged(machine.configure(devices=2), driver_script(commands, "linked"), env=env)

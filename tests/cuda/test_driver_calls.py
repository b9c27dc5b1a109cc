"""Programs that call the driver themselves: the recording equals the simulator's ledger."""

import random
import re

import pytest
from cuda_jobs import (
    OUT_OF_MEMORY,
    assert_matches_ledger,
    changes,
    codes,
    driver_bytes,
    driver_script,
    events,
    gaps,
    info,
    ledger_changes,
    run_unchanged,
)

from harness.gpu import GIB, MIB

pytestmark = pytest.mark.simulator

ROUTES = ["linked", "default", "dlsym", "resolver", "resolver_v2", "resolver_later"]
EVERY_CALL = [
    *["retain 0", "alloc a 3", "alloc b 5", "free a", "alloc huge 99999", "free a"],
    *["create h 4 0", "map h 0 4", "drop h", "hold g 1", "unmap 0 4", "create kept 6 0", "drop g"],
    *["context x 1 v2", "alloc c 7", "destroy x", "context y 1 v3", "alloc d 9", "detach y"],
    *["context z 1 v4", "alloc e 11", "reset 0", "retain 0", "alloc f 13", "release 0"],
    *["alloc i 15", "release 0", "retain 0", "alloc j 17"],
]


@pytest.mark.parametrize("route", ROUTES)
def test_each_route_records_every_call_and_changes_no_result(machine, route):
    run_unchanged(machine.configure(devices=2), driver_script(EVERY_CALL, route))
    assert_matches_ledger(machine)
    assert driver_bytes(machine) == {0: (6 + 17) * MIB, 1: 11 * MIB}
    assert gaps(machine) == []


@pytest.mark.parametrize("route", ROUTES)
def test_disabled_hooks_pass_through(machine, route):
    command = driver_script(EVERY_CALL, route)
    result = run_unchanged(machine.configure(devices=2), command, env={"VRAMSHIM_DISABLE": "1"})
    assert result.stderr == ""
    assert not machine.recordings.exists()


@pytest.mark.parametrize(
    ("commands", "held"),
    [
        (["map a 0 4", "drop a"], 4),
        (["map a 0 4", "unmap 0 4"], 4),
        (["map a 0 4", "drop a", "unmap 0 4"], 0),
        (["map a 0 4", "unmap 0 4", "drop a"], 0),
        (["map a 0 4", "map a 8 4", "drop a", "unmap 0 4"], 4),
        (["map a 0 4", "drop a", "hold b 3", "unmap 0 4"], 4),
        (["map a 0 4", "hold b 0", "drop b", "unmap 0 4", "drop b"], 0),  # As NCCL frees.
        (["create b 6 0", "map a 0 4", "map b 4 6", "drop a", "drop b", "unmap 0 10"], 0),
        (["create b 6 0", "map a 0 4", "map b 4 6", "drop a", "unmap 0 10"], 6),
        (["create b 6 host", "map b 0 6"], 4),
        (["retain 0", "map a 0 4", "drop a", "reset 0"], 4),
    ],
)
def test_virtual_memory_lives_until_its_last_handle_and_mapping(machine, commands, held):
    result = machine.run(driver_script(["create a 4 0", *commands]))
    assert not any(codes(result))
    assert_matches_ledger(machine)
    assert driver_bytes(machine).get(0, 0) == held * MIB


def test_an_unmap_that_fails_is_cancelled(machine):
    commands = ["create a 4 0", "map a 0 4", "drop a", "unmap 0 8", "unmap 0 2"]
    assert codes(machine.run(driver_script(commands))) == [0, 0, 0, 1, 1]
    assert driver_bytes(machine) == {0: 4 * MIB}
    maps = events(machine, "driver_map", "driver_unmap")
    assert [event["kind"] for event in maps] == ["driver_map", "driver_unmap", "driver_map"]


def test_a_free_that_fails_is_cancelled_and_can_be_repeated(machine):
    commands = ["retain 0", "alloc a 3", "alloc b 5", "capture", "free a", "free b", "end_capture"]
    result = run_unchanged(machine, driver_script([*commands, "free b"]))
    refused = codes(result)[4]
    assert refused != 0
    assert_matches_ledger(machine)
    assert driver_bytes(machine) == {0: 3 * MIB}
    failed = next(call for call in events(machine, "driver_call") if call["error"])
    assert (failed["function"], failed["size_bytes"], failed["error"]) == (
        "cuMemFree",
        3 * MIB,
        refused,
    )


@pytest.mark.parametrize("request_too_much", ["alloc big 2048", "create big 2048 0"])
def test_a_failed_allocation_is_recorded_and_announced(machine, request_too_much):
    command = driver_script(["retain 0", "alloc a 3", request_too_much])
    result = machine.configure(capacity=GIB).run(command)
    assert codes(result) == [0, 0, OUT_OF_MEMORY]
    assert "vramshim-report" in result.stderr.splitlines()[1]
    (process,) = machine.report_json("explain")["processes"]
    assert [(oom["device"], oom["requested_bytes"]) for oom in process["ooms"]] == [(0, 2 * GIB)]
    assert_matches_ledger(machine)


def test_a_context_that_does_not_fit_is_recorded(machine):
    result = machine.configure(capacity=100 * MIB).run(driver_script(["retain 0"]))
    assert codes(result) == [OUT_OF_MEMORY]
    (call,) = events(machine, "driver_call")
    assert (call["function"], call["error"]) == ("cuDevicePrimaryCtxRetain", OUT_OF_MEMORY)
    assert_one_oom_of_unknown_size(machine, result)


def assert_one_oom_of_unknown_size(machine, result):
    assert "vramshim-report" in result.stderr.splitlines()[1]
    (process,) = machine.report_json("explain")["processes"]
    assert [(oom["device"], oom["requested_bytes"]) for oom in process["ooms"]] == [(0, None)]
    assert [event["size_bytes"] for event in events(machine, "driver_failure")] == [None]


def test_every_form_of_loading_code_is_noted_and_a_lack_of_room_is_an_oom(machine):
    forms = ["cuModuleLoad" + form for form in ("", "DataEx", "FatBinary")]
    forms += ["cuLibraryLoadData", "cuLibraryLoadFromFile"]
    loads = [*(f"code {form} small" for form in forms), "code cuModuleLoad huge"]
    result = run_unchanged(machine, driver_script(["retain 0", *loads], "resolver_v2"))
    calls = [(call["function"], call["error"]) for call in events(machine, "driver_call")[1:]]
    assert calls == [*((form, 0) for form in forms), ("cuModuleLoad", OUT_OF_MEMORY)]
    assert_one_oom_of_unknown_size(machine, result)


def test_a_green_context_keeps_the_primary_one_alive(machine):
    commands = ["green 0", "retain 0", "alloc a 3", "release 0", "alloc b 5", "destroy_green"]
    assert not any(codes(run_unchanged(machine, driver_script(commands))))
    assert len(events(machine, "driver_free")) == 2
    assert_matches_ledger(machine)


def test_calls_that_fail_for_want_of_a_context_leave_no_file(machine):
    result = run_unchanged(machine, driver_script(["alloc a 3", "retain 7", "drop h"]))
    assert all(codes(result))
    assert not machine.recordings.exists()


def test_a_context_starts_the_recording_and_describes_its_device(machine):
    machine.configure(devices=2, capacity=3 * GIB).run(driver_script(["retain 1"]))
    process = info(machine)
    (device,) = process["devices"]
    assert (device["index"], device["total_bytes"]) == (1, 3 * GIB)
    assert device["name"]
    assert re.fullmatch(r"GPU-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", device["uuid"])
    assert re.fullmatch(r"1\d\.\d", process["versions"]["cuda_driver"])
    assert process["layers"]["driver"] == "on"


def test_a_forked_child_that_frees_leaves_the_recording_alone(machine):
    assert not any(codes(machine.run(driver_script(["retain 0", "alloc a 3", "free_in_child a"]))))
    assert driver_bytes(machine) == {0: 3 * MIB}


def test_an_address_that_passes_between_threads_is_never_live_twice(machine):
    assert codes(machine.run(driver_script(["retain 0", "churn 4 2000"]))) == [0, 0]
    live, last_thread, handovers = {}, {}, 0
    for event in events(machine, "driver_alloc", "driver_free"):
        address, thread = event["address"], event["thread"]
        if event["kind"] == "driver_free":
            assert live.pop(address) == thread
        else:
            assert address not in live
            handovers += last_thread.get(address, thread) != thread
            live[address] = last_thread[address] = thread
    assert handovers > 0
    assert sorted(changes(machine)) == sorted(ledger_changes(machine))


@pytest.mark.parametrize("seed", range(3))
def test_a_random_program_with_mistakes_replays_to_the_ledger(machine, seed):
    pick = random.Random(seed).randrange
    makers = [
        (30, lambda: f"alloc p{pick(300)} {1 + pick(9)}"),
        (25, lambda: f"free p{pick(300)}"),
        (10, lambda: f"create h{pick(20)} {2 + 2 * pick(2)} {pick(2)}"),
        (15, lambda: f"map h{pick(20)} {2 * pick(40)} 2"),
        (10, lambda: f"unmap {2 * pick(40)} {2 + 2 * pick(3)}"),
        (3, lambda: f"hold h{pick(20)} {pick(80)}"),
        (12, lambda: f"drop h{pick(20)}"),
        (1, lambda: [f"retain {pick(2)}", f"context c{pick(3)} {pick(2)} v4"][pick(2)]),
        (1, lambda: [f"release {pick(2)}", f"reset {pick(2)}", f"destroy c{pick(3)}"][pick(3)]),
    ]
    weighted = [make for weight, make in makers for _ in range(weight)]
    commands = ["retain 0", *(weighted[pick(len(weighted))]() for _ in range(4000))]
    machine.configure(devices=2, capacity=2 * GIB, context_bytes=MIB).run(driver_script(commands))
    assert len(ledger_changes(machine)) > 1000
    assert_matches_ledger(machine)

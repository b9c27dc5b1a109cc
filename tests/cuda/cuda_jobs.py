"""Runs the programs in programs/, and compares their recordings with the simulator's ledger."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from harness import Machine
from harness.machine import Result, Word
from harness.paths import CMAKE_BUILD, ROOT, built

PROGRAMS = CMAKE_BUILD / "tests" / "cuda"
OUT_OF_MEMORY = 2
NO_DEVICE = 100


def hooks(layer: str) -> list[list[str]]:
    """The rows of the shim's table for "driver" or "runtime"."""
    table = (ROOT / "shim" / "cuda" / f"{layer}_hooks.inc").read_text()
    return [row.split(", ") for row in re.findall(r"^VRAMSHIM_HOOK\((.*)\)$", table, re.MULTILINE)]


def library(name: str) -> Path:
    return built(PROGRAMS / f"{name}.so")


def driver_script(commands: Iterable[str], route: str = "dlsym") -> list[Word]:
    return [built(PROGRAMS / "driver_script"), route, *commands]


def loader_script(commands: Iterable[str]) -> list[Word]:
    return [built(PROGRAMS / "loader_script"), *commands]


def codes(result: Result) -> list[int]:
    """What each command of a driver_script returned."""
    return [int(line.split()[0]) for line in result.stdout.splitlines()]


def run_unchanged(machine: Machine, command: list[Word], **options: Any) -> Result:
    """Runs a job under the shim, and checks that it prints and takes what it does without."""
    plain = Machine(machine.folder / "plain", machine.gpu)
    plain.folder.mkdir(exist_ok=True)
    result = machine.run(command, **options)
    assert result.stdout == plain.run(command, shim=False).stdout, "the job's results changed"
    if machine.gpu is not None:
        assert _charges(machine) == _charges(plain), "the job's use of the GPU changed"
    return result


def _charges(machine: Machine) -> list[tuple[str, str, int, int]]:
    return sorted((e.outcome, e.account, e.device, e.size) for e in machine.ledger().entries)


def marks(machine: Machine) -> list[Any]:
    """The model's state at each moment that the job marked."""
    command = [built(PROGRAMS / "replay_totals"), machine.recordings]
    lines = Machine(machine.folder, gpu=None).run(command, shim=False).stdout.splitlines()
    return [json.loads(line) for line in lines]


def events(machine: Machine, *kinds: str) -> list[dict[str, Any]]:
    history = machine.report_json("history")["events"]
    return [{"flags": [], "function": None} | event for event in history if event["kind"] in kinds]


def driver_bytes(machine: Machine) -> dict[int, int]:
    """By device, where it is not zero."""
    (process,) = machine.report_json("explain")["processes"]
    assert process["exact"]
    return {
        each["index"]: each["driver_bytes"] for each in process["devices"] if each["driver_bytes"]
    }


def info(machine: Machine) -> Any:
    (job,) = machine.report_json("info")["jobs"]
    (process,) = job["processes"]
    return process


def gaps(machine: Machine) -> list[str]:
    return [caveat["text"] for caveat in info(machine)["caveats"] if caveat["kind"] == "gap"]


def ledger_bytes(machine: Machine) -> dict[int, int]:
    ledger = machine.ledger()
    held = {e.device: ledger.of(device=e.device).device_bytes for e in ledger.entries}
    return {device: size for device, size in held.items() if size}


def changes(machine: Machine) -> list[tuple[int, int]]:
    """(device, change in bytes) in order, less each free that was cancelled."""
    found: list[tuple[int, int]] = []
    for event in events(machine, "driver_alloc", "driver_free"):
        if not isinstance(event["device"], int):
            continue
        freed = (event["device"], -event["size_bytes"])
        if event["kind"] == "driver_free":
            found.append(freed)
        elif "restored" in event["flags"]:
            del found[len(found) - 1 - found[::-1].index(freed)]
        else:
            found.append((event["device"], event["size_bytes"]))
    return found


def ledger_changes(machine: Machine) -> list[tuple[int, int]]:
    entries = machine.ledger().entries
    return [(e.device, e.change) for e in entries if e.account == "device" and e.change]


def assert_matches_ledger(machine: Machine) -> None:
    """The same lives of memory, with the same total at each allocation and at the end."""

    def between_allocations(sequence: list[tuple[int, int]]) -> list[Any]:
        # One call can free several allocations, in no particular order.
        groups: list[list[tuple[int, int]]] = [[]]
        for change in sequence:
            if change[1] > 0:
                groups.append([])
            groups[-1].append(change)
        return [sorted(group) for group in groups]

    assert between_allocations(changes(machine)) == between_allocations(ledger_changes(machine))
    assert driver_bytes(machine) == ledger_bytes(machine)

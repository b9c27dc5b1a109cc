"""What the tests of the account share."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness import Machine, finish
from harness.paths import CMAKE_BUILD, built

PROGRAMS = CMAKE_BUILD / "tests" / "account"


def iterate(commands: str) -> list[str | Path]:
    return [built(PROGRAMS / "iterate"), *commands.split()]


def private_runtime_library() -> Path:
    """It carries a static runtime, and so finds the driver through a resolver of its own."""
    return built(CMAKE_BUILD / "tests" / "cuda" / "plugin_static.so")


@contextmanager
def neighbour(machine: Machine) -> Iterator[int]:
    """The pid of an unrecorded process that holds 700 MiB and a context."""
    process = machine.start(iterate("hold pause"), shim=False)
    assert process.stdout is not None
    assert process.stdout.readline() == "paused\n"
    try:
        yield process.pid
    finally:
        finish(process)


def wait_for_a_sample(machine: Machine) -> None:
    """On a busy machine, NVML may take longer to start than a failure waits for it."""
    deadline = time.monotonic() + 60
    while not machine.report_json("history", "--kind", "sample_device")["events"]:
        assert time.monotonic() < deadline
        time.sleep(0.05)


def rows(account: dict[str, Any]) -> dict[str, int | None]:
    """Bytes by kind, or by a library's name. Checks that they add up."""
    found: dict[str, int | None] = {}
    for row in account["rows"]:
        name = row.get("name") or ("private_cache" if row.get("pool") else row["kind"])
        assert name not in found
        found[name] = row["bytes"]
    measured = sum(size or 0 for size in found.values())
    assert measured - account["not_resident_bytes"] == account["total_bytes"]
    return found

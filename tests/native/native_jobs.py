"""Finds the programs in programs/, and the stacks in their recordings."""

from pathlib import Path

from harness import MIB, Machine
from harness.paths import CMAKE_BUILD, built

SOURCES = Path(__file__).parent / "programs"


def program(name: str) -> Path:
    return built(CMAKE_BUILD / "tests" / "native" / name)


def marked_line(source: str, mark: str) -> tuple[str, int]:
    """The file and number of the line that ends in the comment `mark`."""
    lines = (SOURCES / source).read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(f"  // {mark}"))
    return source, number


def place(frame: dict) -> tuple[str, int | None]:
    return Path(frame["file"]).name, frame["line"]


def stacks(machine: Machine, *options: str | Path) -> dict[int, list[dict]]:
    """The stack of each driver allocation of whole MiB, by that number."""
    events = machine.report_json("history", "--stacks", *options)["events"]
    return {
        event["size_bytes"] // MIB: event["stack"]
        for event in events
        if event["kind"] == "driver_alloc" and event["size_bytes"] % MIB == 0
    }

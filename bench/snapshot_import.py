"""Explaining a large PyTorch snapshot, against Python's merely unpickling it."""

import json
import multiprocessing
import pickle
import random
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench.frame import Bench, Row, at_least, at_most, duration, run, size
from harness import HarnessError
from harness.paths import REPORT, built

ENTRIES = 1_000_000
BLOCK = 4 << 20
BLOCKS_IN_A_STEP = 2000
SEGMENT = 5 * BLOCK
BASE = 0x7F00_0000_0000
UNPICKLE = """
import os, pickle, sys
snapshot = pickle.load(open(sys.argv[1], "rb"))
os._exit(0)
"""
# The harder peer. With the collector on, Python also looks for cycles that are not there.
UNPICKLE_WITHOUT_COLLECTOR = "import gc; gc.disable()" + UNPICKLE


def write_snapshot(path: Path, depth: int) -> None:
    """Shared as in PyTorch's own: frames always, and a list of them by the two halves of a free."""
    chooser = random.Random(0)
    frames = [
        {"name": f"function_{n}", "filename": f"/job/module_{n % 40}.py", "line": n + 1}
        for n in range(700)
    ]
    stacks = [chooser.choices(frames, k=depth) for _ in range(500)]
    trace: list[dict[str, Any]] = []

    def add(action: str, address: int, length: int, stack: list[dict[str, Any]]) -> None:
        time_us = 1_750_000_000_000_000 + 20 * len(trace)
        entry = {"action": action, "addr": address, "size": length, "stream": 0, "time_us": time_us}
        trace.append({**entry, "compile_context": "N/A", "user_metadata": "", "frames": stack})

    starts = range(BASE, BASE + BLOCKS_IN_A_STEP * BLOCK, SEGMENT)
    for address in starts:
        add("segment_alloc", address, SEGMENT, [])
    addresses = range(BASE, starts.stop, BLOCK)
    while len(trace) < ENTRIES:
        for address in addresses:
            add("alloc", address, BLOCK, list(chooser.choice(stacks)))
        for address in chooser.sample(addresses, len(addresses)):
            stack = list(chooser.choice(stacks))
            add("free_requested", address, BLOCK, stack)
            add("free_completed", address, BLOCK, stack)
    segments = [
        {"address": at, "total_size": SEGMENT, "blocks": [{"size": SEGMENT, "state": "inactive"}]}
        for at in starts
    ]
    with path.open("wb") as file:
        pickle.dump({"segments": segments, "device_traces": [trace]}, file, protocol=4)


def make_snapshot(path: Path, depth: int) -> None:
    """In a process of its own, since a child's peak memory starts from that of its parent."""
    writer = multiprocessing.Process(target=write_snapshot, args=(path, depth))
    writer.start()
    writer.join()
    if writer.exitcode != 0:
        raise HarnessError(f"{path} could not be written")


def check(report: str) -> None:
    peak = json.loads(report)["processes"][0]["devices"][0]["peak_allocated_bytes"]
    if peak != BLOCKS_IN_A_STEP * BLOCK:
        raise HarnessError(f"the snapshot's peak was read as {peak}")


def measure(bench: Bench) -> Iterator[Row]:
    path = bench.folder / "snapshot.pickle"
    explain: list[str | Path] = [built(REPORT), "explain", "--json", path]
    make_snapshot(path, depth=30)
    samples = bench.interleave(
        {
            "ours": lambda: run(explain),
            "python": lambda: run([sys.executable, "-c", UNPICKLE, path]),
            "no collector": lambda: run([sys.executable, "-c", UNPICKLE_WITHOUT_COLLECTOR, path]),
        }
    )
    check(samples["ours"][0].stdout)
    seconds = {n: statistics.median(s.cpu_seconds for s in runs) for n, runs in samples.items()}
    memory = {n: max(s.peak_resident_bytes for s in runs) for n, runs in samples.items()}
    yield Row(
        "Explaining a snapshot of a million entries, CPU time",
        duration(seconds["ours"]),
        f"{duration(seconds['python'])} to unpickle it",
        at_least(seconds["python"] / seconds["ours"], 3),
        f"{size(path.stat().st_size)}, 30 frames a stack",
    )
    yield Row(
        "The same, with Python's collector off",
        duration(seconds["ours"]),
        f"{duration(seconds['no collector'])} to unpickle it",
        at_least(seconds["no collector"] / seconds["ours"], 3),
    )
    yield Row(
        "The same, memory",
        size(memory["ours"]),
        f"{size(memory['python'])} to unpickle it",
        at_most(memory["ours"] / memory["python"], 1 / 3),
    )

    make_snapshot(path, depth=300)
    large = run(explain)
    check(large.stdout)
    yield Row(
        "Explaining a snapshot of 1 GB, CPU time",
        duration(large.cpu_seconds),
        note=f"{size(path.stat().st_size)}, in {size(large.peak_resident_bytes)} of memory",
    )

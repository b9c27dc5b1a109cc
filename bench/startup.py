"""What the preload costs a process that never uses CUDA."""

import os
import shutil
import statistics
from collections.abc import Iterator

from bench.frame import Bench, Row, at_most, duration, instructions, run
from harness.paths import SHIM


def measure(bench: Bench) -> Iterator[Row]:
    command = [shutil.which("true") or "/bin/true"]
    plain = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    preloaded = {**plain, "LD_PRELOAD": str(SHIM)}
    samples = bench.interleave(
        {
            "plain": lambda: run(command, plain).seconds,
            "twin": lambda: run(command, plain).seconds,
            "shim": lambda: run(command, preloaded).seconds,
        },
        rounds=50 * bench.rounds,
    )
    median = {name: statistics.median(times) for name, times in samples.items()}
    added = median["shim"] - median["plain"]
    note = f"twins differ by {duration(abs(median['twin'] - median['plain']))}"
    without, with_shim = instructions(command, plain), instructions(command, preloaded)
    if without and with_shim:
        note += f"; {with_shim - without:,} more instructions"
    yield Row(
        "Start of a process that never uses CUDA",
        duration(median["shim"]),
        f"{duration(median['plain'])} without the preload",
        at_most(added * 1e3, 1, " ms more"),
        note,
    )

"""The recorder alone: the cost of one record, and the rate that it can keep up."""

import json
import shutil
import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.frame import Bench, Row, at_least, at_most, duration, instructions, run
from harness import HarnessError
from harness.paths import REPORT

BURSTS = 64 * 16384
SUSTAINED = 30_000_000


def command(bench: Bench, mode: str, threads: int, records: int) -> list[str | Path]:
    shutil.rmtree(bench.folder / "job", ignore_errors=True)
    return [bench.program("recording"), mode, bench.folder, str(threads), str(records)]


def drive(bench: Bench, mode: str, threads: int, records: int) -> dict[str, float]:
    times: dict[str, float] = json.loads(run(command(bench, mode, threads, records)).stdout)
    return times


def one_record(bench: Bench, threads: int) -> Row:
    modes = {"ours": "write", "bare": "bare", "twin": "bare"}
    samples = bench.interleave(
        {name: partial(drive, bench, mode, threads, BURSTS) for name, mode in modes.items()}
    )

    def cost(name: str, part: str = "writers") -> float:
        return statistics.median(sample[part] for sample in samples[name]) / (threads * BURSTS)

    note = (
        f"twins differ by {duration(abs(cost('twin') - cost('bare')))}; "
        f"{duration(cost('ours', 'background'))} in the background"
    )
    if threads == 1 and (count := instructions(command(bench, "write", 1, BURSTS))):
        note += f"; {count // BURSTS} instructions, the background's included"
    return Row(
        f"One record without a stack, {'one thread' if threads == 1 else 'two threads'}",
        duration(cost("ours")),
        f"{duration(cost('bare'))} for a bare loop",
        at_most(cost("ours") / cost("bare"), 1.5),
        note,
    )


def sustained_rate(bench: Bench) -> Row:
    runs = []
    for _ in range(3):
        runs.append(drive(bench, "sustain", 1, SUSTAINED))
        info = json.loads(run([REPORT, "info", "--json", bench.folder]).stdout)
        (process,) = info["jobs"][0]["processes"]
        if process["lost_events"] != 0 or not process["trimmed"]:
            raise HarnessError(f"expected trimming and no loss, but the recording says {process}")
    median = sorted(runs, key=lambda times: times["seconds"])[1]
    # Counted in records, though the record of a free stands for two of PyTorch's events.
    rate = SUSTAINED / median["seconds"] / 1e6
    return Row(
        "Sustained rate, sealing and trimming to 16M",
        f"{rate:.3g} million records a second",
        judgement=at_least(rate, 3, " million"),
        note=f"none dropped; {duration(median['background'] / SUSTAINED)} each in the background",
    )


def measure(bench: Bench) -> Iterator[Row]:
    yield one_record(bench, 1)
    yield one_record(bench, 2)
    yield sustained_rate(bench)

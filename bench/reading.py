"""The size of a real recording, and how fast recordings are read."""

import json
import os
import statistics
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from bench.frame import Bench, Row, at_least, at_most, duration, instructions, run, size
from bench.frame.torch_worker import TorchWorker
from bench.snapshot_import import UNPICKLE, UNPICKLE_WITHOUT_COLLECTOR
from harness import HarnessError
from harness.paths import REPORT

MILLION = 1_000_000
ON_ONE_CORE = ("taskset", "--cpu-list", str(min(os.sched_getaffinity(0))))


def process_info(path: Path) -> Any:
    return json.loads(run([REPORT, "info", "--json", path]).stdout)["jobs"][0]["processes"][0]


def record_steps(folder: Path, steps: int) -> Path:
    worker = TorchWorker(folder, "shim")
    worker.ask(f"steps {steps}")
    worker.close()
    return worker.machine.recordings


def real_job(bench: Bench) -> Iterator[Row]:
    events_in_a_step = process_info(record_steps(bench.folder / "trial", 50))["events"] / 50
    steps = round(MILLION / events_in_a_step)
    recording = record_steps(bench.folder / "ours", steps)
    snapshot = bench.folder / "snapshot.pickle"
    peer = TorchWorker(bench.folder / "peer", "python")
    peer.ask(f"steps {steps}")
    peer.ask(f"dump {snapshot.resolve()}")
    peer.close()

    events = process_info(recording)["events"]
    stored = sum(file.stat().st_size for file in recording.rglob("*.vseg"))
    yield Row(
        "Sealed size, transformer steps",
        f"{stored / events:.2f} bytes an event",
        f"{snapshot.stat().st_size / events:.0f} in PyTorch's pickle",
        at_most(stored / events, 4, " bytes"),
    )

    explain: list[str | Path] = [REPORT, "explain", recording]
    samples = bench.interleave(
        {
            "ours": partial(run, explain),
            "twin": partial(run, explain),
            "one core": partial(run, [*ON_ONE_CORE, *explain]),
            "python": partial(run, [sys.executable, "-c", UNPICKLE_WITHOUT_COLLECTOR, snapshot]),
            "usual": partial(run, [sys.executable, "-c", UNPICKLE, snapshot]),
        }
    )
    seconds = {name: statistics.median(s.seconds for s in runs) for name, runs in samples.items()}
    note = (
        f"{duration(seconds['one core'])} on one core; "
        f"{duration(seconds['python'])} with Python's collector off; "
        f"twins differ by {duration(abs(seconds['twin'] - seconds['ours']))}"
    )
    if count := instructions(explain):
        note += f"; {count // events} instructions an event"
    yield Row(
        f"`explain` on {events / MILLION:.1f} million events",
        duration(seconds["ours"]),
        f"{duration(seconds['usual'])} to unpickle the same history",
        at_least(seconds["usual"] / seconds["ours"], 20),
        note,
    )


def make_sample(folder: Path, steps: int) -> int:
    options = ["--scenario", "healthy", "--steps", str(steps), "--max-size", "4G"]
    run([REPORT, "sample", *options, "-o", folder])
    info = process_info(folder)
    if info["trimmed"] or info["lost_events"]:
        raise HarnessError(f"{folder} does not hold every event")
    return int(info["events"])


def long_run(bench: Bench) -> Iterator[Row]:
    events_in_a_step = make_sample(bench.folder / "short", 200) / 200
    folders = {"small": bench.folder / "small", "large": bench.folder / "large"}
    events = {
        name: make_sample(folders[name], round(count / events_in_a_step))
        for name, count in (("small", 10 * MILLION), ("large", 100 * MILLION))
    }
    samples = bench.interleave(
        {
            name: partial(run, [*ON_ONE_CORE, REPORT, "top", "--at", "peak", at])
            for name, at in folders.items()
        },
        rounds=3,
    )
    each = {
        name: statistics.median(sample.cpu_seconds for sample in runs) / events[name]
        for name, runs in samples.items()
    }
    name = f"`top --at peak` on {events['large'] / MILLION:.0f} million events"
    rate = 1 / each["large"] / MILLION
    yield Row(name, f"{rate:.3g} million a second", judgement=at_least(rate, 10, " million"))
    memory = max(sample.peak_resident_bytes for sample in samples["large"])
    yield Row("The same, memory", size(memory), judgement=at_most(memory / 2**20, 256, " MiB"))
    growth = 10 * each["large"] / each["small"]
    yield Row("The same, against a tenth of the events", "", judgement=at_most(growth, 11))

    info = statistics.median(run([REPORT, "info", folders["large"]]).seconds for _ in range(9))
    yield Row("`info` on that recording", duration(info), judgement=at_most(info * 1e3, 50, " ms"))


def measure(bench: Bench) -> Iterator[Row]:
    yield from real_job(bench)
    yield from long_run(bench)

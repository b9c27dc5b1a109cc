"""What recording adds to a training step. Being slow is not a failure."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import median
from typing import Any

from gpu_checks.bench import Bench, python_job
from gpu_checks.outcomes import Outcome, Skipped, attempt, mebibytes, once

_LEAST_FREE = 6 << 30
Runs = dict[str, list[Any]]


def _measure(bench: Bench) -> Runs:
    bench.need_idle_gpu()
    if bench.machine["free_bytes"] < _LEAST_FREE:
        raise Skipped(f"it needs {mebibytes(_LEAST_FREE)} on the GPU")
    command = python_job("timed_steps.py", 0 if bench.quick else 2, bench.machine["free_bytes"])
    runs: Runs = {"plain": [], "recorded": []}
    bench.kept_data["runs"] = runs
    # In this order, a GPU that warms up favours neither.
    order = ("plain", "recorded", "recorded", "plain", "plain", "recorded")
    for number, kind in enumerate(order[:2] if bench.quick else order):
        name = f"{kind}-{number}"
        if kind == "plain":
            runs[kind].append(bench.job(name, command, shim=False).told)
            continue
        job = bench.record(name, command)
        job.expect_pytorchs_peaks()
        del bench.kept_recordings[name]
        on_disk = sum(path.stat().st_size for path in job.recordings.rglob("*.vseg"))
        runs[kind].append({**job.told, "file_bytes": on_disk})
    return runs


def _step(runs: Runs, model: str) -> str:
    plain, recorded = ([run[model]["seconds"] for run in each] for each in runs.values())
    usual, added = median(plain), median(recorded) - median(plain)
    spread = max(max(each) - min(each) for each in (plain, recorded)) / usual
    noise = f"like runs differ by {spread:.1%}" if len(plain) > 1 else "from one run of each"
    allocations = runs["plain"][0][model]["allocations"]
    return f"{added / usual:+.1%} on {usual * 1e3:.2f} ms with {allocations} allocations; {noise}"


def _space(runs: Runs) -> str:
    plain, recorded = (median(run["peak_resident_bytes"] for run in each) for each in runs.values())
    first = runs["recorded"][0]
    steps = first["host_bound"]["steps"] + first["gpu_bound"]["steps"]
    on_disk = f"{first['file_bytes'] / 1024:,.0f} KiB on disk after {steps} timed steps"
    return f"{mebibytes(recorded - plain)} more host memory at the peak, and {on_disk}"


def run(bench: Bench) -> Iterator[Outcome]:
    runs = once(lambda: _measure(bench))
    yield attempt("gpu_bound", lambda: _step(runs(), "gpu_bound"))
    yield attempt("host_bound", lambda: _step(runs(), "host_bound"))
    yield attempt("space", lambda: _space(runs()))

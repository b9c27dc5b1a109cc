"""Explaining a million Stormlog events, against Stormlog's own analysis of them."""

import json
import os
import statistics
from collections.abc import Iterator
from pathlib import Path

from bench.frame import Bench, Row, at_least, at_most, duration, run, size
from harness import GIB, MIB, HarnessError, environment
from harness.paths import REPORT, built

EVENTS = 1_000_000
PEAK = GIB + 99 * MIB
# What Stormlog's CUDA tracker puts on every event.
METADATA = {
    "collector_health_status": "healthy",
    "telemetry_partial": False,
    "collector_partial_fields": [],
    "collector_last_error": None,
    "collector_consecutive_failures": 0,
    "collector_next_retry_epoch_s": None,
    "backend": "cuda",
    "supports_device_total": True,
    "supports_device_free": True,
    "sampling_source": "torch.cuda.memory_allocated/reserved",
}


def write_events(path: Path) -> None:
    """As `track --format json` does. No memory is hidden, which is Stormlog's fastest case."""
    event = {
        "schema_version": 3,
        "session_id": "5f0c1e52-7a0b-4c57-9d0e-3b6f1c2a9e44",
        "timestamp_ns": "TIME",
        "event_type": "sample",
        "collector": "stormlog.cuda_tracker",
        "sampling_interval_ms": 100,
        "pid": 4242,
        "host": "node1",
        "job_id": "bench",
        "rank": 0,
        "local_rank": 0,
        "world_size": 1,
        "device_id": 0,
        "allocator_allocated_bytes": "SIZE",
        "allocator_reserved_bytes": 2 * GIB,
        "allocator_active_bytes": "SIZE",
        "allocator_inactive_bytes": 0,
        "allocator_change_bytes": 0,
        "device_used_bytes": 2 * GIB,
        "device_free_bytes": 38 * GIB,
        "device_total_bytes": 40 * GIB,
        "context": "Collected telemetry sample.",
        "metadata": METADATA,
    }
    template = json.dumps([event], indent=2)[1:-2]
    with path.open("w") as file:
        for n in range(EVENTS):
            text = template.replace('"TIME"', str(1_750_000_000 * 10**9 + n * 10**8))
            file.write(("," if n else "[") + text.replace('"SIZE"', str(PEAK - n % 100 * MIB)))
        file.write("\n]")


def measure(bench: Bench) -> Iterator[Row]:
    path = bench.folder / "track.json"
    write_events(path)
    ours = [run([built(REPORT), "explain", "--json", path]) for _ in range(bench.rounds)]
    process = json.loads(ours[0].stdout)["processes"][0]
    if (process["events"], process["devices"][0]["peak_allocated_bytes"]) != (EVENTS, PEAK):
        raise HarnessError(f"{path} was misread")
    # Once, since it takes minutes and gigabytes.
    gpumemprof = environment("peers").python.with_name("gpumemprof")
    theirs = run([gpumemprof, "analyze", path], os.environ | environment().as_library())
    seconds = statistics.median(each.cpu_seconds for each in ours)
    memory = max(each.peak_resident_bytes for each in ours)
    yield Row(
        f"Explaining {EVENTS:,} Stormlog events, CPU time",
        duration(seconds),
        f"{duration(theirs.cpu_seconds)} for gpumemprof analyze",
        at_least(theirs.cpu_seconds / seconds, 50),
        f"{size(path.stat().st_size)} of JSON",
    )
    yield Row(
        "The same, memory",
        size(memory),
        f"{size(theirs.peak_resident_bytes)} for gpumemprof analyze",
        at_most(memory / MIB, 256, " MiB"),
    )

"""kill -9 in the middle of allocating loses no event."""

from __future__ import annotations

import signal
import sys
from collections.abc import Iterator

from gpu_checks.bench import RUN, Bench, python_job
from gpu_checks.outcomes import Outcome, attempt, expect, expect_equal

# The last moment is collected by the reader in the one case, and by the launcher in the other.
WAYS = {"preloaded": [], "launched": [RUN, "--"]}


def _verify(bench: Bench, way: str) -> str:
    command = [*WAYS[way], *python_job("until_killed.py")]
    job = bench.record(way, command, status=-signal.SIGKILL)
    returned = int.from_bytes((job.folder / "count").read_bytes(), sys.byteorder)
    process = job.process()
    expect_equal("the ending", process["ending"], "killed")
    (last,) = job.events("alloc", "--last", "1")
    # One more call may have been under way.
    found = last["requested_bytes"]
    expect(found - returned in (0, 1), f"{returned} calls returned, and the last kept is {found}")
    expect(process["events"] > 2 * returned - 2, f"only {process['events']} events are kept")
    bench.report("verify", job.recordings)
    return f"all {returned:,} allocations that had returned are kept"


def run(bench: Bench) -> Iterator[Outcome]:
    for way in WAYS:
        yield attempt(way, _verify, bench, way)

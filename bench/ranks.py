"""How fast a job of a thousand ranks is read, the first time and from the cache."""

import json
import math
import os
import shutil
import statistics
from collections.abc import Iterator
from pathlib import Path

from bench.frame import Bench, Row, Usage, at_most, duration, run, size
from harness import HarnessError
from harness.paths import REPORT

RANKS = 1024
EVENTS = 100_000
ROUNDS = 3
TRIAL_STEPS = 30


def make_job(folder: Path, ranks: int, steps: int) -> tuple[Path, int, float]:
    """Its folder, the rank that dies first, and the mean number of events.

    All ranks are killed, so their last files are unsealed: about 7 MiB each.
    """
    options = ["--scenario", "killed", "--ranks", str(ranks), "--steps", str(steps), "--json"]
    job = json.loads(run([REPORT, "sample", *options, "-o", folder]).stdout)
    info = run([REPORT, "info", "--json", folder], {**os.environ, "VRAMSHIM_CACHE_DIR": "none"})
    events = [process["events"] for process in json.loads(info.stdout)["jobs"][0]["processes"]]
    return Path(job["path"]), job["failed_rank"], statistics.mean(events)


def measure(bench: Bench, ranks: int = RANKS, events: int = EVENTS) -> Iterator[Row]:
    steps = math.ceil(events / make_job(bench.folder / "trial", 2, TRIAL_STEPS)[2] * TRIAL_STEPS)
    job, failed_rank, each = make_job(bench.folder / "job", ranks, steps)
    cache = bench.folder / "cache"
    env = {**os.environ, "VRAMSHIM_CACHE_DIR": str(cache)}

    def read(verb: str) -> Usage:
        usage = run([REPORT, verb, "--threads", "2", job], env)
        if f"Rank {failed_rank} failed first" not in usage.stdout:
            raise HarnessError(f"{verb} did not name rank {failed_rank}:\n{usage.stdout}")
        return usage

    for verb in ("ranks", "explain"):
        first, second = [], []
        for _ in range(min(ROUNDS, bench.rounds)):
            shutil.rmtree(cache, ignore_errors=True)
            first.append(read(verb))
            second.append(read(verb))
        seconds = statistics.median(usage.seconds for usage in first)
        yield Row(
            f"`{verb}` on {ranks:,} processes of {each:,.0f} events, 2 threads",
            duration(seconds),
            judgement=at_most(seconds, 10, " s"),
            note=f"{duration(statistics.median(usage.cpu_seconds for usage in first))} of CPU",
        )
        memory = max(usage.peak_resident_bytes for usage in first + second)
        yield Row("The same, memory", size(memory), judgement=at_most(memory / 2**20, 512, " MiB"))
        seconds = statistics.median(usage.seconds for usage in second)
        yield Row(
            "The same, a second time",
            duration(seconds),
            judgement=at_most(seconds, 1, " s"),
            note=f"{size(sum(file.stat().st_size for file in cache.glob('*')))} of cache",
        )

"""How fast a job of a thousand ranks is read, the first time and from the cache."""

import json
import os
import shutil
import statistics
from collections.abc import Iterator
from pathlib import Path

from bench.frame import Bench, Row, Usage, at_most, duration, run, size
from bench.reading import make_sample
from harness import HarnessError
from harness.paths import REPORT

RANKS = 1024
EVENTS = 100_000
ROUNDS = 3


def make_job(bench: Bench, ranks: int, events: int) -> tuple[Path, int]:
    """One rank leaks until it runs out. The others are killed, so their last files are unsealed."""
    steps = round(events / (make_sample(bench.folder / "trial", 50) / 50))
    options = ["--scenario", "leak", "--ranks", str(ranks), "--steps", str(steps), "--json"]
    job = json.loads(run([REPORT, "sample", *options, "-o", bench.folder / "job"]).stdout)
    return Path(job["path"]), job["failed_rank"]


def measure(bench: Bench, ranks: int = RANKS, events: int = EVENTS) -> Iterator[Row]:
    job, failed_rank = make_job(bench, ranks, events)
    cache = bench.folder / "cache"
    env = {**os.environ, "VRAMSHIM_CACHE_DIR": str(cache)}

    def read(verb: str) -> Usage:
        usage = run([REPORT, verb, "--jobs", "2", job], env)
        if f"Rank {failed_rank} failed first" not in usage.stdout:
            raise HarnessError(f"{verb} did not name rank {failed_rank}:\n{usage.stdout}")
        return usage

    processes = json.loads(run([REPORT, "info", "--json", job], env).stdout)["jobs"][0]["processes"]
    each = statistics.mean(process["events"] for process in processes)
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
            note=f"{size(sum(file.stat().st_size for file in cache.iterdir()))} of cache",
        )

"""The GPU really runs out, and the verdict names the cause and the line."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from gpu_checks.bench import Bench, line_of, python_job
from gpu_checks.outcomes import Outcome, Skipped, attempt, expect, expect_equal

JOB = "out_of_memory.py"
# For each cause, what the line to blame holds.
CAUSES = {"leak": "kept.append(", "outside_allocator": None, "other_process": None}


def _verify(bench: Bench, cause: str) -> str:
    bench.need_idle_gpu()
    job = bench.record(cause, python_job(JOB, cause, bench.machine["free_bytes"]), status=1)
    bench.report("explain", job.recordings)  # For the log.
    job.expect_pytorchs_peaks()
    (oom,) = job.process()["ooms"]
    for name in ("allocated_bytes", "reserved_bytes"):
        expect_equal(f"{name} at the OOM", oom[name], job.told[name])
    expect("out of GPU memory" in job.result.stderr, "the shim did not say what to run next")

    verdict = job.report("explain")["verdict"]
    others = [row["bytes"] for row in oom["account"]["rows"] if row["kind"] == "other_processes"]
    if cause == "other_process" and not any(others) and oom["account"]["not_measured"]:
        expect(verdict["cause"] in (cause, "unknown"), f"the verdict is {verdict}")
        raise Skipped(f"neighbours are not measured here: {oom['account']['not_measured']}")
    expect_equal("the cause", verdict["cause"], cause)
    if text := CAUSES[cause]:
        place = (Path(verdict["site"]["file"]).name, verdict["site"]["line"])
        expect_equal("the site", place, (JOB, line_of(JOB, text)))
    return str(verdict["summary"])


def run(bench: Bench) -> Iterator[Outcome]:
    for cause in CAUSES:
        yield attempt(cause, _verify, bench, cause)

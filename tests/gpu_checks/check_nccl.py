"""NCCL's communicators, calls and memory, on two GPUs if there are two."""

from __future__ import annotations

from collections.abc import Iterator

from gpu_checks.bench import Bench, Job, python_job
from gpu_checks.outcomes import MIB, Outcome, Skipped, attempt, expect, expect_equal, mebibytes

# The ranks find each other through a file, and talk on loopback.
_VARIABLES = {"NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1", "NCCL_DEBUG": "WARN"}


def _verify_calls(job: Job, pid: int, rank: int, ranks: int) -> None:
    made, *_ = job.events("communicator", pid=pid) or [{}]
    expect_equal("the communicator", (made.get("rank"), made.get("ranks")), (rank, ranks))
    calls = [each for each in job.events("collective", pid=pid) if each["kind"] == "collective"]
    found = [(each["function"], each["size_bytes"]) for each in calls]
    expect_equal(f"rank {rank}'s calls", found, [("ncclAllReduce", 4 * MIB)] * 3)


def _held_by_nccl(job: Job, pid: int) -> int:
    """Just after the last call."""
    moment = job.events("collective", pid=pid)[-1]["seconds"]
    devices = job.report("top", "--by", "library", "--at", f"{moment:.9f}", pid=pid)["devices"]
    rows = (row for device in devices for row in device["account"]["rows"])
    return sum(row["bytes"] for row in rows if row.get("name") == "NCCL")


def verify(bench: Bench, route: str, ranks: int) -> str:
    variables = {**_VARIABLES, "RANK": "0", "WORLD_SIZE": str(ranks), "VRAMSHIM_JOB_ID": route}
    command = python_job("collectives.py", route, ranks)
    job = bench.record(route, command, env=variables, optional=True)
    expect_equal("ranks that ended", len(job.accounts), ranks)
    for rank, told in enumerate(job.accounts):
        expect_equal("the rank", job.process(told["pid"])["rank"], rank)
        if not told["is_shared"]:
            raise Skipped("this PyTorch has NCCL linked in, which hides its calls")
        _verify_calls(job, told["pid"], rank, ranks)
    held = _held_by_nccl(job, job.told["pid"])
    expect(held, "no memory is counted as NCCL's")
    return f"3 calls in a job of {ranks}, and NCCL held {mebibytes(held)}"


def run(bench: Bench) -> Iterator[Outcome]:
    yield attempt("torch", verify, bench, "torch", min(2, len(bench.machine["devices"])))
    yield attempt("ctypes", verify, bench, "ctypes", 1)

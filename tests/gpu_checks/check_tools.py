"""torch.profiler, Nsight and compute-sanitizer work beside the shim."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from gpu_checks.bench import Bench, Job, cuda_tool, last_words, python_job
from gpu_checks.outcomes import Failed, Outcome, Skipped, attempt


def _printed(job: Job) -> str:
    return job.result.stdout + job.result.stderr


def _profiler_fault(job: Job) -> str | None:
    return None if job.told["kernels"] else "it saw no kernel"


def _sanitizer_fault(job: Job) -> str | None:
    counted = re.findall(r"ERROR SUMMARY: (\d+) error", _printed(job))
    errors = sum(map(int, counted))
    return f"it counted {errors} errors" if errors else None if counted else "it gave no summary"


def _compute_fault(job: Job) -> str | None:
    return None if re.search(r"gpu__time_duration\.sum", _printed(job)) else "it timed no kernel"


def _systems_fault(job: Job) -> str | None:
    command = [cuda_tool("nsys"), "stats", "--report", "cuda_api_sum,nvtx_sum", "trace.nsys-rep"]
    tables = job.bench.run(command, shim=False, folder=job.folder).stdout
    missing = [each for each in ("cudaMalloc", "brief") if each not in tables]
    return f"its report lacks {' and '.join(missing)}" if missing else None


@dataclass(frozen=True)
class Tool:
    command: str  # What goes before the job.
    find_fault: Callable[[Job], str | None]  # In the tool's own results.
    arguments: tuple[str, ...] = ()  # For the job.


TOOLS = {
    "torch_profiler": Tool("", _profiler_fault, ("--profile",)),
    "compute_sanitizer": Tool("compute-sanitizer --tool memcheck", _sanitizer_fault),
    # The clocks are left as they are.
    "nsight_compute": Tool(
        "ncu --clock-control none --launch-count 2 --metrics gpu__time_duration.sum", _compute_fault
    ),
    "nsight_systems": Tool(
        "nsys profile --trace=cuda,nvtx --sample=none --cpuctxsw=none --output=trace",
        _systems_fault,
    ),
}


def _try(bench: Bench, name: str, tool: Tool, shim: bool) -> tuple[Job, str | None]:
    words = tool.command.split()
    prefix = [cuda_tool(words[0]), *words[1:]] if words else []
    command = [*prefix, *python_job("brief.py", *tool.arguments)]
    job = bench.job(name, command, shim=shim, patience=2)
    if job.result.returncode != 0 or not job.accounts:
        return job, last_words(job.result)
    return job, tool.find_fault(job)


def _verify(bench: Bench, name: str, tool: Tool) -> str:
    job, fault = _try(bench, name, tool, shim=True)
    if fault is None:
        return f"it did its work, and the recording has a {job.expect_pytorchs_peaks()}"
    plain, usual = _try(bench, f"{name}-plain", tool, shim=False)
    is_same_failure = job.result.returncode == plain.result.returncode != 0
    if usual != fault and not is_same_failure:
        raise Failed(f"under the shim: {fault}; without it: {usual or 'it works'}")
    if job.accounts:
        job.expect_pytorchs_peaks()
    raise Skipped(f"it does not work here without the shim either: {usual}")


def run(bench: Bench) -> Iterator[Outcome]:
    for name, tool in TOOLS.items():
        yield attempt(name, _verify, bench, name, tool)

"""What whatif predicts for a fragmented job is what a rerun does."""

from __future__ import annotations

from collections.abc import Iterator

from gpu_checks.bench import Bench, Job, python_job
from gpu_checks.outcomes import Outcome, attempt, expect, expect_equal, expect_near, mebibytes, once


def _command(bench: Bench) -> list[str]:
    return python_job("out_of_memory.py", "fragmentation", bench.machine["free_bytes"])


def _fragment(bench: Bench) -> Job:
    bench.need_idle_gpu()
    return bench.record("fragmented", _command(bench), status=1)


def _verdict(job: Job) -> str:
    verdict = job.report("explain")["verdict"]
    expect_equal("the cause", verdict["cause"], "fragmentation")
    return str(verdict["summary"])


def _unchanged(job: Job) -> str:
    answer = job.report("whatif")
    replay = answer["recording"]
    expect(not answer["unchanged"]["fits"], "with the same settings, the replay fits")
    expect_equal("requests with the same total", replay["same_reserved"], replay["requests"])
    return f"the replay has the recorded total after all {replay['requests']} requests"


def _against_rerun(job: Job, name: str, settings: str) -> str:
    (predicted,) = job.report("whatif", "--conf", settings)["scenarios"]
    variables = {"PYTORCH_CUDA_ALLOC_CONF": settings}
    rerun = job.bench.job(name, _command(job.bench), shim=False, env=variables).told
    expect_equal("whether it fits", predicted["fits"], rerun["fits"])
    ours, peak = predicted["peak_reserved_bytes"], rerun["peak_reserved_bytes"]
    expect_near("the peak reserved", ours, peak, peak / 100)
    return f"fits: {rerun['fits']}; predicted {mebibytes(ours)}, reserved {mebibytes(peak)}"


def run(bench: Bench) -> Iterator[Outcome]:
    job = once(lambda: _fragment(bench))
    yield attempt("verdict", lambda: _verdict(job()))
    yield attempt("unchanged", lambda: _unchanged(job()))
    for settings in ("expandable_segments:True", "max_split_size_mb:32"):
        name = settings.partition(":")[0]
        yield attempt(name, lambda *words: _against_rerun(job(), *words), name, settings)

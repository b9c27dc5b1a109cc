"""CUPTI gives the driver events that the hooks do, and none twice."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path

from gpu_checks.bench import SHIM, Bench
from gpu_checks.outcomes import MIB, Failed, Outcome, Skipped, attempt

EXPECTED = [
    ("driver_alloc", 6 * MIB),
    ("driver_alloc", 10 * MIB),
    ("driver_alloc", 2 * MIB),
    ("driver_failure", 1 << 42),
    ("driver_free", 10 * MIB),
    ("driver_free", 2 * MIB),
]
# For each, whether the shim is preloaded, and what asks for CUPTI.
ROUTES = {
    "injection": (False, {"CUDA_INJECTION64_PATH": str(SHIM)}),
    "both": (True, {"VRAMSHIM_CUPTI": "1"}),
}


def _wheels_cupti() -> dict[str, str]:
    found = (each for path in sys.path for each in Path(path).glob("nvidia/*/lib/libcupti.so.*"))
    return {"VRAMSHIM_CUPTI_LIBRARY": str(next(found, ""))}


def _verify(bench: Bench, route: str, plain_results: str) -> str:
    shim, variables = ROUTES[route]
    folder = bench.recordings / route
    env = {**variables, **_wheels_cupti(), "VRAMSHIM_DIR": str(folder)}
    bench.kept_recordings[route] = [str(folder)]
    job = bench.python("driver_calls.py", shim=shim, env=env)
    if job.returncode != 0 or job.stdout != plain_results:
        raise Failed(f"the job's results changed to {job.stdout!r}, with status {job.returncode}")
    refusal = job.stderr.partition("not recording through CUPTI: ")[2].partition("\n")[0]
    if refusal:
        raise Skipped(refusal)
    if not folder.exists():
        raise Failed("nothing was recorded: the driver did not load the shim")
    (process,) = bench.report_json("info", folder)["jobs"][0]["processes"]
    if process["layers"].get("cupti") != "on":
        raise Failed("the driver did not load the shim from CUDA_INJECTION64_PATH")
    kinds = {kind for kind, _ in EXPECTED}
    history = bench.report_json("history", folder)["events"]
    found = [(each["kind"], each["size_bytes"]) for each in history if each["kind"] in kinds]
    if found != EXPECTED:
        raise Failed(f"recorded {found}, not {EXPECTED}")
    return f"{len(found)} driver events, each once"


def run(bench: Bench) -> Iterator[Outcome]:
    plain_results = bench.python("driver_calls.py", shim=False).stdout
    for route in ROUTES:
        yield attempt(route, _verify, bench, route, plain_results)

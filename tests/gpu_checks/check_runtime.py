"""A program from nvcc, with its runtime linked in and shared."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from gpu_checks.bench import JOBS, Bench, cuda_tool, last_words, line_of
from gpu_checks.outcomes import MIB, Outcome, Skipped, attempt, expect_equal, once

SOURCE = "solver.cu"


def _nvcc(bench: Bench, *arguments: str | Path) -> None:
    target = f"-arch=sm_{bench.machine['capability']}"
    result = bench.run([cuda_tool("nvcc"), "-g", target, *arguments], shim=False)
    if result.returncode != 0:
        raise Skipped(f"nvcc does not work here: {last_words(result)}")


def _verify(bench: Bench, linkage: str) -> str:
    program = bench.folder / f"solver-{linkage}"
    libraries = cuda_tool("nvcc").resolve().parents[1] / "lib64"
    _nvcc(bench, "solver.o", "-cudart", linkage, f"-Xlinker=-rpath={libraries}", "-o", program)
    job = bench.record(linkage, [program], optional=True)
    (device,) = job.process()["devices"]
    expect_equal("the peak", device["peak_driver_bytes"], 64 * MIB)
    forgotten = [
        (each["bytes"], Path(each["site"]["file"]).name, each["site"]["line"])
        for each in device["never_freed"]["holders"]
    ]
    line = line_of(SOURCE, "cudaMalloc(&forgotten")
    expect_equal("what was never freed", forgotten, [(24 * MIB, SOURCE, line)])
    job.expect_no_gap()
    return f"24 MiB from {SOURCE}:{line} was never freed"


def run(bench: Bench) -> Iterator[Outcome]:
    compiled = once(lambda: _nvcc(bench, "-c", JOBS / SOURCE, "-o", "solver.o"))
    for linkage in ("static", "shared"):
        yield attempt(linkage, lambda each: compiled() or _verify(bench, each), linkage)

"""vramshim-report doctor finds no problem."""

from __future__ import annotations

import sys
from collections.abc import Iterator

from gpu_checks.bench import Bench
from gpu_checks.outcomes import Outcome, attempt, expect, expect_equal


def _verify(bench: Bench) -> str:
    options = ["--python", sys.executable, "--timeout", f"{bench.patience / 2:.0f}"]
    checkup = bench.report_json("doctor", *options, *["--quick"] * bench.quick)
    bench.kept_data["doctor"] = checkup
    entries = checkup["setup"] + checkup["layers"]
    problems = [f"{e['name']}: {e['detail']}" for e in entries if e["status"] == "problem"]
    expect(not problems, " ".join(problems))
    working = [each["name"] for each in checkup["layers"] if each["status"] == "ok"]
    expect_equal("the driver's layer works", "driver" in working, True)
    return ", ".join(working)


def run(bench: Bench) -> Iterator[Outcome]:
    yield attempt("layers", _verify, bench)

"""Runs the benchmarks. Started by scripts/bench."""

import argparse
import importlib
import json
import os
import re
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from bench.frame.rows import HEADER, Row
from bench.frame.running import Bench
from harness import HarnessError
from harness.paths import ROOT


def describe_machine() -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{models[0] if models else os.uname().machine}, {len(os.sched_getaffinity(0))} cores, "
        f"Linux {os.uname().release}, load {os.getloadavg()[0]:.1f} at the start"
    )


def main() -> int:
    known = sorted(file.stem for file in (ROOT / "bench").glob("[a-z]*.py"))
    parser = argparse.ArgumentParser(prog="scripts/bench")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--json", type=Path)
    parser.add_argument("names", nargs="*", choices=known)
    options = parser.parse_args()

    machine = describe_machine()
    print(f"{machine}\n\n{HEADER}", flush=True)
    rows: list[Row] = []
    for name in options.names or known:
        # Beside the build, since the temporary folder may be in memory and flatter the recorder.
        with tempfile.TemporaryDirectory(prefix=f"bench-{name}-", dir=ROOT / "build") as folder:
            bench = Bench(Path(folder), options.rounds)
            for row in importlib.import_module(f"bench.{name}").measure(bench):
                rows.append(row)
                print(row.markdown(), flush=True)
    if options.json:
        results = {"machine": machine, "rows": [asdict(row) for row in rows]}
        options.json.write_text(json.dumps(results, indent=1))
    missed = sum(row.judgement is not None and not row.judgement.met for row in rows)
    print(f"\n{missed} of {sum(row.judgement is not None for row in rows)} targets missed")
    return 1 if missed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except HarnessError as error:
        sys.exit(f"bench: {error}")

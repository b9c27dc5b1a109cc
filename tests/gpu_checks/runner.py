"""Finds the checks, runs them and writes the results."""

from __future__ import annotations

import argparse
import importlib
import json
import sys
import time
import traceback
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from types import ModuleType
from typing import Any

from gpu_checks.bench import REPORT, SHIM, Bench, Failed, Outcome


def find_checks() -> dict[str, ModuleType]:
    return {
        file.stem.removeprefix("check_"): importlib.import_module(f"gpu_checks.{file.stem}")
        for file in sorted(Path(__file__).parent.glob("check_*.py"))
    }


def parse_arguments(checks: dict[str, ModuleType]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/gpu-check",
        description="Checks build/install on this machine's GPU, with the Python in $PYTHON.",
        epilog="checks:\n" + "\n".join(f"  {name}: {c.__doc__}" for name, c in checks.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    option = parser.add_argument
    option("checks", nargs="*", metavar="CHECK", help="the default is all")
    option("-o", "--output", type=Path, metavar="FOLDER", help="a new or empty folder")
    option("--quick", action="store_true", help="fork jobs from one import of PyTorch")
    arguments = parser.parse_args()
    for name in arguments.checks:
        if name not in checks:
            parser.error(f"there is no check {name!r}: choose from {', '.join(checks)}")
    return arguments


def make_folder(chosen: Path | None) -> Path:
    for product in (SHIM, REPORT):
        if not product.exists():
            raise Failed(f"{product} is missing: run scripts/build, or copy build/install here")
    folder = (chosen or Path(time.strftime("gpu-check-%Y%m%d-%H%M%S"))).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise Failed(f"{folder} is not empty: give -o a new folder")
    return folder


def describe_machine(folder: Path) -> Any:
    result = Bench(folder).python("machine.py", shim=False)
    if result.returncode != 0:
        cause = result.stderr.strip().rpartition("\n")[2]
        raise Failed(
            f"{sys.executable} cannot run PyTorch on a GPU ({cause}): "
            "use a machine that has one, and set PYTHON to a Python with a CUDA build of PyTorch"
        )
    return json.loads(result.stdout.splitlines()[-1])


def run_check(name: str, check: ModuleType, bench: Bench) -> Iterator[Outcome]:
    bench.folder.mkdir()
    try:
        for outcome in check.run(bench):
            yield Outcome(f"{name}/{outcome.name}", outcome.status, outcome.detail)
    except Exception:  # One broken check must not cost the others their time on the GPU.
        yield Outcome(name, "failed", traceback.format_exc())


def run_checks(checks: dict[str, ModuleType], folder: Path, quick: bool) -> int:
    def say(line: str) -> None:
        print(line, flush=True)
        with (folder / "summary.txt").open("a", encoding="utf-8") as summary:
            print(line, file=summary)

    machine = describe_machine(folder)
    say(f"PyTorch {machine['torch']} (CUDA {machine['cuda']}), Python {machine['python']}")
    say(f"Devices: {', '.join(machine['devices'])}")
    outcomes: list[Outcome] = []
    for name, check in checks.items():
        for outcome in run_check(name, check, Bench(folder / name, quick)):
            say(f"{outcome.status:8}{outcome.name}: {outcome.detail}")
            outcomes.append(outcome)
            results = {"machine": machine, "outcomes": [asdict(each) for each in outcomes]}
            (folder / "results.json").write_text(json.dumps(results, indent=2) + "\n")
    counts = Counter(outcome.status for outcome in outcomes)
    say(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    print(f"The results are in {folder}")
    return 0 if counts["passed"] and not counts["failed"] else 1


def main() -> int:
    checks = find_checks()
    arguments = parse_arguments(checks)
    chosen = {name: checks[name] for name in arguments.checks} or checks
    try:
        return run_checks(chosen, make_folder(arguments.output), arguments.quick)
    except (Failed, OSError) as error:
        print(f"gpu-check: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130

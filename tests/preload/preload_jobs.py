"""Runs programs/gpu_user, and reads what it leaves."""

from pathlib import Path
from subprocess import Popen
from typing import Any

from harness import Machine
from harness.machine import Result, Word
from harness.paths import CMAKE_BUILD, built

PROGRAMS = CMAKE_BUILD / "tests" / "preload"


def gpu_user(commands: str) -> list[Word]:
    return [built(PROGRAMS / "gpu_user"), *commands.split()]


def run(machine: Machine, commands: str, status: int = 0, **variables: str) -> Result:
    return machine.run(gpu_user(commands), env=variables, status=status)


def paused(machine: Machine, commands: str, **options: Any) -> "Popen[str]":
    job = machine.start(gpu_user(commands), **options)
    assert job.stdout is not None
    assert job.stdout.readline() == "paused\n"
    return job


def resume(job: "Popen[str]") -> None:
    """Until its next pause."""
    assert job.stdin is not None
    assert job.stdout is not None
    job.stdin.write("\n")
    job.stdin.flush()
    assert job.stdout.readline() == "paused\n"


def odd_nvml(machine: Machine, mode: str) -> dict[str, str]:
    libraries = machine.variables()["GPUSIM_LIBRARY_PATH"]
    return {"GPUSIM_LIBRARY_PATH": f"{PROGRAMS / 'odd_nvml'}:{libraries}", "ODD_NVML": mode}


def warnings(result: Result) -> list[str]:
    return [line for line in result.stderr.splitlines() if "recording to" not in line]


def process_folders(root: Path) -> list[Path]:
    return sorted({file.parent for file in root.rglob("*.vseg")})


def described(machine: Machine, folder: Path) -> dict[str, Any]:
    """What `info` says of one process's folder."""
    (job,) = machine.report_json("info", folder)["jobs"]
    (process,) = job["processes"]
    return process


def facts(machine: Machine, root: Path | None = None) -> dict[str, str]:
    """Of the only process."""
    (folder,) = process_folders(root or machine.recordings)
    return described(machine, folder)["facts"]


def outcomes(machine: Machine) -> list[tuple[str, int | None, int]]:
    """Ending, exit status and MiB still held of each process in the only job, least first."""
    (job,) = machine.recordings.glob("*/")
    found = []
    for process in machine.report_json("explain", job)["processes"]:
        held = sum(device["driver_bytes"] for device in process["devices"])
        found.append((process["ending"], process["exit_code"], held >> 20))
    return sorted(found, key=lambda outcome: outcome[2])

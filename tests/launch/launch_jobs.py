"""Runs gpu_user under vramshim-run."""

import subprocess
from typing import Any

from harness import Machine
from harness.machine import Result, Variables, Word
from harness.paths import CMAKE_BUILD, INSTALL, built

RUN = INSTALL / "bin" / "vramshim-run"


def job(commands: str) -> list[Word]:
    return [built(CMAKE_BUILD / "tests" / "preload" / "gpu_user"), *commands.split()]


def launch(machine: Machine, *words: Word, status: int = 0, env: Variables | None = None) -> Result:
    return machine.run([built(RUN), *words], shim=False, status=status, env=env)


def until_paused(process: "subprocess.Popen[str]") -> "subprocess.Popen[str]":
    assert process.stdout is not None
    assert process.stdout.readline() == "paused\n"
    return process


def resume(process: "subprocess.Popen[str]") -> None:
    """Lets a paused job go on to its next pause."""
    assert process.stdin is not None
    process.stdin.write("\n")
    process.stdin.flush()
    until_paused(process)


def only_process(machine: Machine, *paths: Word) -> Any:
    (entry,) = machine.report_json("info", *paths)["jobs"]
    (process,) = entry["processes"]
    return process


def flat(text: str) -> str:
    """Without the wrapping of lines."""
    return " ".join(text.split())

"""What a check works with: a folder, the built tree and this machine's Python."""

from __future__ import annotations

import json
import os
import shlex
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

JOBS = Path(__file__).resolve().parent / "jobs"
INSTALL = JOBS.parents[2] / "build" / "install"
SHIM = INSTALL / "lib" / "libvramshim.so"
REPORT = INSTALL / "bin" / "vramshim-report"
_TIMEOUT_SECONDS = 900


class Failed(Exception):
    """The message says what differs."""


class Skipped(Exception):
    """The message says what this machine lacks."""


@dataclass(frozen=True)
class Outcome:
    name: str
    status: str  # "passed", "failed" or "skipped".
    detail: str


def attempt(name: str, verify: Callable[..., str], *arguments: Any) -> Outcome:
    """Calls `verify`, which returns what it confirmed or raises one of the above."""
    try:
        return Outcome(name, "passed", verify(*arguments))
    except Skipped as reason:
        return Outcome(name, "skipped", str(reason))
    except Failed as reason:
        return Outcome(name, "failed", str(reason))


@dataclass(frozen=True)
class Bench:
    folder: Path  # The check's own. Jobs start in it, and all of it is kept.
    quick: bool = False

    @property
    def recordings(self) -> Path:
        return self.folder / "recordings"

    def run(
        self,
        command: Sequence[str | Path],
        *,
        shim: bool = True,
        env: Mapping[str, str] | None = None,
    ) -> subprocess.CompletedProcess[str]:
        """Runs a command to its end, and adds it and its standard error to log.txt."""
        # The caller's own settings would change what a job does.
        variables = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("VRAMSHIM_", "PYTORCH_"))
        }
        variables["VRAMSHIM_DIR"] = str(self.recordings)
        if shim:
            variables["LD_PRELOAD"] = f"{SHIM} {variables.get('LD_PRELOAD', '')}".strip()
        words = [str(word) for word in command]
        with subprocess.Popen(
            words,
            cwd=self.folder,
            env={**variables, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="backslashreplace",
            start_new_session=True,
        ) as process:
            try:
                stdout, stderr = process.communicate(timeout=_TIMEOUT_SECONDS)
            except BaseException:
                os.killpg(process.pid, signal.SIGKILL)
                raise
        with (self.folder / "log.txt").open("a", encoding="utf-8") as log:
            log.write(f"$ {shlex.join(words)}\n{stderr}[status {process.returncode}]\n")
        return subprocess.CompletedProcess(words, process.returncode, stdout, stderr)

    def python(
        self, job: str, *arguments: str, shim: bool = True, env: Mapping[str, str] | None = None
    ) -> subprocess.CompletedProcess[str]:
        """Runs a file of jobs/."""
        return self.run([sys.executable, "-B", JOBS / job, *arguments], shim=shim, env=env)

    def report(self, *arguments: str | Path) -> str:
        """What vramshim-report prints about this check's recordings."""
        result = self.run([REPORT, *arguments], shim=False)
        if result.returncode != 0:
            raise Failed(f"vramshim-report {arguments[0]}: {result.stderr.strip()}")
        return result.stdout

    def report_json(self, *arguments: str | Path) -> Any:
        return json.loads(self.report(*arguments, "--json"))

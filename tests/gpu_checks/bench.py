"""What a check works with: a folder, the built tree and this machine's Python."""

from __future__ import annotations

import json
import math
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpu_checks.commands import run_logged
from gpu_checks.outcomes import Failed, OutOfTime, Skipped, expect, expect_equal
from gpu_checks.privacy import is_secret

JOBS = Path(__file__).resolve().parent / "jobs"
# The caller's own settings, or those of the job that the checks run in, would change what ours do.
_NOT_INHERITED = re.compile(
    r"(VRAMSHIM|PYTORCH|SLURM|PMIX?|OMPI|TORCHELASTIC|MASTER)_.*|(LOCAL_)?(RANK|WORLD_SIZE)"
)


def _find_tree() -> Path:
    """The checkout's or, if that is not built, the one on PATH."""
    built = JOBS.parents[2] / "build" / "install"
    launcher = shutil.which("vramshim-run")
    if built.exists() or launcher is None:
        return built
    library = subprocess.run([launcher, "--print-lib"], capture_output=True, text=True).stdout
    return Path(library.strip()).parents[1] if library else built


TREE = _find_tree()
SHIM = TREE / "lib" / "libvramshim.so"
REPORT = TREE / "bin" / "vramshim-report"
RUN = TREE / "bin" / "vramshim-run"


def python_job(name: str, *arguments: object) -> list[str]:
    """The command for a file of jobs/."""
    return [sys.executable, "-B", str(JOBS / name), *map(str, arguments)]


def line_of(job: str, text: str) -> int:
    (number,) = (
        n for n, line in enumerate((JOBS / job).read_text().split("\n"), 1) if text in line
    )
    return number


def cuda_tool(name: str) -> Path:
    """Raises Skipped if this machine has none."""
    homes = [os.environ.get("CUDA_HOME", ""), "/usr/local/cuda"]
    folders = [os.environ.get("PATH", ""), *(f"{home}/bin" for home in homes if home)]
    for pattern in ("nsight-systems*/*/bin", "nsight-compute/*"):
        folders += sorted(map(str, Path("/opt/nvidia").glob(pattern)), reverse=True)
    found = shutil.which(name, path=":".join(folders))
    if found is None:
        raise Skipped(f"{name} is not installed")
    return Path(found)


def last_words(result: subprocess.CompletedProcess[str]) -> str:
    lines = (result.stderr + result.stdout).splitlines()
    errors = [line for line in lines if re.search(r"\w(Error|Exception): |ERROR|[Ee]rror", line)]
    return f"status {result.returncode}, {(errors or lines or ['no message'])[-1].strip()[:300]}"


@dataclass(frozen=True)
class Job:
    """A command that has ended, in a folder of its own."""

    bench: Bench
    folder: Path
    result: subprocess.CompletedProcess[str]

    @property
    def recordings(self) -> Path:
        return self.folder / "recordings"

    @property
    def accounts(self) -> list[Any]:
        """What each of its processes gave to `tell`, of jobs/telling.py."""
        return [json.loads(path.read_text()) for path in sorted(self.folder.glob("told-*.json"))]

    @property
    def told(self) -> Any:
        expect(self.accounts, f"the job did not get far enough: {last_words(self.result)}")
        return self.accounts[0]

    def report(self, verb: str, *options: str, pid: int | None = None) -> Any:
        """About the process that told."""
        selection = ("--pid", str(pid or self.told["pid"]))
        return self.bench.report_json(verb, self.recordings, *selection, *options)

    def events(self, kinds: str, *options: str, pid: int | None = None) -> list[Any]:
        return list(self.report("history", "--kind", kinds, *options, pid=pid)["events"])

    def process(self, pid: int | None = None) -> Any:
        """From `explain`. Fails if events were lost, or contradict each other."""
        (process,) = self.report("explain", pid=pid)["processes"]
        expect_equal("lost events", process["lost_events"], 0)
        expect(process["exact"], f"the recording is not exact: {process['caveats']}")
        return process

    def expect_no_gap(self) -> None:
        """Such as a function of this driver's that the shim does not know."""
        gaps = [each["text"] for each in self.process()["caveats"] if each["kind"] == "gap"]
        expect(not gaps, " ".join(gaps))

    def expect_pytorchs_peaks(self) -> str:
        (device,) = self.process()["devices"]
        for name in ("peak_allocated_bytes", "peak_reserved_bytes"):
            expect_equal(name, device[name], self.told[name])
        return f"peak of {device['peak_allocated_bytes']:,} bytes, as PyTorch has it"


@dataclass(frozen=True)
class Bench:
    folder: Path  # The check's own.
    quick: bool = False
    machine: Mapping[str, Any] = field(default_factory=dict)  # What jobs/machine.py told.
    patience: float = 900  # Seconds for one command.
    deadline: float = math.inf  # On time.monotonic().
    # For the results. Recordings are a name, and the words that select one for vramshim-report.
    kept_recordings: dict[str, list[str]] = field(default_factory=dict)
    kept_data: dict[str, Any] = field(default_factory=dict)

    @property
    def recordings(self) -> Path:
        return self.folder / "recordings"

    def run(
        self,
        command: Sequence[str | Path],
        *,
        shim: bool = True,
        env: Mapping[str, str] | None = None,
        folder: Path | None = None,
        patience: float = 1,
    ) -> subprocess.CompletedProcess[str]:
        """Runs a command to its end, and adds it and its output to log.txt."""
        variables = {
            name: value
            for name, value in os.environ.items()
            if not _NOT_INHERITED.fullmatch(name) and not is_secret(name)
        }
        preloads = re.split("[ :]", variables.pop("LD_PRELOAD", ""))
        preloads = [each for each in preloads if each and Path(each).name != SHIM.name]
        if preloads := preloads + [str(SHIM)] * shim:
            variables["LD_PRELOAD"] = ":".join(preloads)
        folder = folder or self.folder
        variables["VRAMSHIM_DIR"] = str(folder / "recordings").replace("%", "%%")
        variables["VRAMSHIM_CACHE_DIR"] = str(self.folder / "cache")
        variables["PYTHONFAULTHANDLER"] = "1"
        variables.update(env or {})

        seconds = min(self.patience * patience, self.deadline - time.monotonic())
        if seconds <= 0:
            raise OutOfTime
        words = [str(word) for word in command]
        try:
            return run_logged(words, folder, variables, seconds, self.folder / "log.txt")
        except Failed:
            if time.monotonic() >= self.deadline:
                raise OutOfTime from None
            raise

    def python(
        self, job: str, *arguments: str, shim: bool = True, env: Mapping[str, str] | None = None
    ) -> subprocess.CompletedProcess[str]:
        return self.run(python_job(job, *arguments), shim=shim, env=env)

    def job(self, name: str, command: Sequence[str | Path], **options: Any) -> Job:
        """Takes the options of `run`. Its recording goes into the results."""
        folder = self.folder / name
        folder.mkdir()
        self.kept_recordings[name] = [str(folder / "recordings")]
        return Job(self, folder, self.run(command, folder=folder, **options))

    def record(
        self,
        name: str,
        command: Sequence[str | Path],
        *,
        status: int = 0,
        optional: bool = False,
        **options: Any,
    ) -> Job:
        """If the job ends otherwise, it is run without the shim, to see whose fault that is.

        An optional job that this machine cannot run at all is skipped.
        """
        job = self.job(name, command, **options)
        if job.result.returncode != status:
            plain = self.job(f"{name}-plain", command, shim=False, **options).result
            if plain.returncode == status:
                raise Failed(f"the job fails only under the shim: {last_words(job.result)}")
            verdict = Skipped if optional else Failed
            raise verdict(f"the job fails without the shim too: {last_words(plain)}")
        if job.accounts and "unavailable" in job.told:
            raise Skipped(job.told["unavailable"])
        return job

    def report(self, *arguments: str | Path) -> str:
        """What vramshim-report prints."""
        result = self.run([REPORT, *arguments], shim=False)
        expect(result.returncode == 0, f"vramshim-report {arguments[0]}: {last_words(result)}")
        return result.stdout

    def report_json(self, *arguments: str | Path) -> Any:
        return json.loads(self.report(*arguments, "--json"))

    @property
    def has_idle_gpu(self) -> bool:
        """Whether, at the start, no more was in use than the context of the job that asked."""
        free, total = self.machine["free_bytes"], self.machine["total_bytes"]
        return bool(total - free <= max(total // 50, 1 << 30))

    def need_idle_gpu(self) -> None:
        if not self.has_idle_gpu:
            raise Skipped("it needs the GPU to itself, and another process is using that")

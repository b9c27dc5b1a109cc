"""PyTorch processes on the simulated GPU that stay up, so that rounds can be interleaved."""

import json
import re
import shutil
from pathlib import Path

from harness import HarnessError, Machine, environment, finish
from harness.paths import CMAKE_BUILD, ROOT, built

_JOB = ROOT / "bench" / "jobs" / "torch_work.py"


class TorchWorker:
    """One import of PyTorch, and a process forked from it for each recorder.

    The recorders are "shim" alone, or settings of PyTorch's own: see bench/jobs/torch_work.py.
    """

    def __init__(self, folder: Path, *recorders: str, forks: bool = True) -> None:
        folder.mkdir()
        self.machine = Machine(folder, environment=environment())
        self.recorders = recorders
        self._shim = recorders == ("shim",)
        tool, variables = self._tool()
        names = ["plain"] if self._shim else recorders
        command = self.machine.python_command(_JOB, *([] if forks else ["--no-fork"]), *names)
        # A GPU would do these itself. On the host they take a fifth of a step, and vary widely.
        variables["GPUSIM_LARGEST_COPY"] = "4096"
        self._process = self.machine.start([*tool, *command], shim=self._shim, env=variables)

    def _tool(self) -> tuple[list[str], dict[str, str]]:
        """What to run Python under, and the variables for that."""
        return [], {}

    def ask(self, request: str, recorder: str | None = None) -> dict[str, float]:
        assert self._process.stdin and self._process.stdout
        name = "plain" if self._shim else recorder or self.recorders[0]
        print(name, request, file=self._process.stdin, flush=True)
        if not (line := self._process.stdout.readline().strip()):
            raise HarnessError(f"the job ended early:\n{finish(self._process, None).stderr}")
        answer: dict[str, float] = json.loads(line)
        return answer

    def close(self) -> None:
        finish(self._process)


class CountingWorker(TorchWorker):
    """The same under Callgrind, which looks only at the work that is asked for."""

    @staticmethod
    def is_available() -> bool:
        return shutil.which("valgrind") is not None

    def _tool(self) -> tuple[list[str], dict[str, str]]:
        options = ["--instr-atstart=no", "--separate-threads=yes", "--dump-line=no", "--vgdb=no"]
        requests = built(CMAKE_BUILD / "bench" / "callgrind_requests.so")
        return (
            ["valgrind", "--quiet", "--tool=callgrind", *options],
            # Valgrind runs no other thread while one waits for the simulator's lock, so the sampler
            # must never hold it. Its threads are not counted anyway.
            {"CALLGRIND_REQUESTS": str(requests), "VRAMSHIM_SAMPLE_MS": "0"},
        )

    def count(self, request: str, recorder: str) -> int:
        """User-space instructions of the job's threads: those that ran PyTorch's code."""
        self.ask(request, recorder)
        total = 0
        for file in self.machine.folder.glob("callgrind.out.*.*-*"):
            profile = file.read_text(errors="replace")
            file.unlink()
            if "libtorch_cpu" in profile:
                total += int(re.findall(r"^totals: (\d+)", profile, re.MULTILINE)[0])
        return total

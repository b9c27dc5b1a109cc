"""A PyTorch process on the simulated GPU that stays up, so that rounds can be interleaved."""

import json
from pathlib import Path

from harness import HarnessError, Machine, environment, finish
from harness.paths import ROOT

_JOB = ROOT / "bench" / "jobs" / "torch_work.py"


class TorchWorker:
    """`recorder` is "shim", or a setting of PyTorch's own: see bench/jobs/torch_work.py."""

    def __init__(self, folder: Path, recorder: str) -> None:
        folder.mkdir()
        self.machine = Machine(folder, environment=environment())
        self._shim = recorder == "shim"
        self._command = self.machine.python_command(_JOB, "plain" if self._shim else recorder)
        self._process = self.machine.start(self._command, shim=self._shim)

    def ask(self, request: str) -> dict[str, float]:
        assert self._process.stdin and self._process.stdout
        print(request, file=self._process.stdin, flush=True)
        if not (line := self._process.stdout.readline()):
            raise HarnessError(f"the job ended early:\n{finish(self._process, None).stderr}")
        answer: dict[str, float] = json.loads(line)
        return answer

    def close(self) -> None:
        finish(self._process)

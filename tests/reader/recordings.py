"""Small recordings with known contents, made by the real recorder."""

import os
import subprocess
from pathlib import Path
from typing import Self

from harness import GIB, MIB
from harness.paths import CMAKE_BUILD, REPORT, built

BASE = 0x7F00_0000_0000


class Script:
    """One process. Any action of scripted_writer.cc is added with `do`."""

    def __init__(self, **facts: object) -> None:
        self._lines: list[str] = []
        for name, value in {"host": "node1", "layer.driver": "on", **facts}.items():
            self.do("fact", name, value)
        self.do("device_fact", "device.name", "Test GPU").do("device_fact", "device.bytes", GIB)

    def do(self, *words: object) -> Self:
        self._lines.append("\t".join(map(str, words)) + "\n")
        return self

    def at(self, file: object, line: int, function: str = "main") -> Self:
        return self.do("return").do("frame", file, line, function)

    def segment(self, address: int, size: int) -> Self:
        return self.do("driver_alloc", address, size).do("segment", address, size)

    def train(self, file: object = "train.py", function: str = "main") -> Self:
        """Three steps in one segment of 100 MiB. Line 2 keeps 10 MiB of each, and line 3 holds
        40 MiB for a moment. So the peak is 70 MiB, and 30 MiB are left."""
        self.at(file, 1, function).segment(BASE, 100 * MIB)
        for step in range(3):
            self.at(file, 2, function).do("alloc", BASE + step * 20 * MIB, 10 * MIB)
            self.at(file, 3, function).do("alloc", BASE + 60 * MIB, 40 * MIB)
            self.do("free", BASE + 60 * MIB).do("step")
        return self

    def run_out(self, file: object = "train.py", function: str = "main") -> Self:
        """Line 4 asks for 60 MiB while the device has 5 MiB free."""
        return self.at(file, 4, function).do("oom", 60 * MIB, 5 * MIB)

    def on_two_gpus(self, phase: str = "warm-up", mark: str = "loaded") -> Self:
        """GPU 0 holds 30 MiB for a second, in that phase, and then the mark comes. A second later
        GPU 1 trains, and runs out."""
        self.at("load.py", 9).segment(BASE + GIB, 40 * MIB).do("phase", phase)
        self.do("alloc", BASE + GIB, 30 * MIB).do("wait", 10**9).do("free", BASE + GIB)
        self.do("wait", 10**9).do("mark", mark).do("wait", 10**9)
        return self.do("device", 1).train().do("wait", 10**9).run_out()

    def record(
        self,
        root: Path,
        job: str = "job",
        *,
        status: int | None = 0,
        start_ns: int | None = None,
    ) -> Path:
        """Returns the process's folder.

        A status of None is a SIGKILL. With `start_ns`, the clock moves only at each "wait".
        """
        ending = "kill\n" if status is None else f"exit\t{status}\n"
        writer = built(CMAKE_BUILD / "tests" / "reader" / "scripted_writer")
        command = [str(writer), str(root), job]
        env = None if start_ns is None else {**os.environ, "SCRIPT_START_NS": str(start_ns)}
        with subprocess.Popen(command, stdin=subprocess.PIPE, env=env) as process:
            process.communicate("".join([*self._lines, ending]).encode(errors="surrogateescape"))
        assert process.returncode == (-9 if status is None else 0)
        folder = root / job / f"process-{process.pid}"
        if status is None:
            # Reading it brings the last moment out of the node's memory.
            subprocess.run([built(REPORT), "info", folder], check=True, stdout=subprocess.DEVNULL)
        return folder

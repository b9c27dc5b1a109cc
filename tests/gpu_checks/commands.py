"""Runs one command so that it cannot hang the checks or outlive them, and logs all about it."""

from __future__ import annotations

import contextlib
import os
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

from gpu_checks.outcomes import Failed

_GRACE_SECONDS = 3
_MOST_LOGGED = 40_000


def _text_of(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="backslashreplace")


def _shortened(text: str) -> str:
    half = _MOST_LOGGED // 2
    if len(text) > _MOST_LOGGED:
        text = f"{text[:half]}\n[{len(text) - _MOST_LOGGED} characters left out]\n{text[-half:]}"
    return text if text.endswith("\n") or not text else f"{text}\n"


def _threads_of(pid: int) -> str:
    lines = []
    for thread in Path(f"/proc/{pid}/task").glob("*"):
        with contextlib.suppress(OSError):
            name, place = ((thread / each).read_text().strip() for each in ("comm", "wchan"))
            lines.append(f"[thread {name} waits in {place}]\n")
    return "".join(lines)


def _end(process: subprocess.Popen[bytes], how: signal.Signals) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, how)
    # A process can be stuck in the driver beyond the reach of any signal.
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(_GRACE_SECONDS)


def run_logged(
    words: Sequence[str],
    folder: Path,
    variables: Mapping[str, str],
    seconds: float,
    log_path: Path,
) -> subprocess.CompletedProcess[str]:
    """Of the variables, only those that differ from the caller's own are logged."""
    changed = [f"{k}={v}" for k, v in variables.items() if os.environ.get(k) != v]
    began = time.monotonic()
    hang = None
    # Files, since a profiler's daemon would keep a pipe open.
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(
            words,
            cwd=folder,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=errors,
            start_new_session=True,
        )
        try:
            process.wait(seconds)
        except subprocess.TimeoutExpired:
            hang = _threads_of(process.pid)
            _end(process, signal.SIGABRT)  # Python then prints the stack of each thread.
        finally:
            _end(process, signal.SIGKILL)
            stdout, stderr = _text_of(out), _text_of(errors)
            with log_path.open("a", encoding="utf-8") as log:
                log.write(f"$ {shlex.join([*changed, *words])}\n{_shortened(stdout)}")
                log.write(f"{_shortened(stderr)}{hang or ''}")
                log.write(f"[status {process.returncode}, {time.monotonic() - began:.1f} s]\n\n")
    if hang is not None:
        raise Failed(f"{Path(words[0]).name} had not ended after {seconds:.0f} s, and was stopped")
    return subprocess.CompletedProcess(words, process.returncode, stdout, stderr)

"""Folders that are slow to make, are kept between runs and may be wanted by several at once."""

import fcntl
import hashlib
import os
import shlex
import shutil
import subprocess
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from harness.paths import HarnessError


def digest(files: Iterable[Path]) -> str:
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()[:16]


def cached_folder(folder: Path, key: str, make: Callable[[Path], None]) -> Path:
    """Returns `folder`, after `make(folder)` unless a run with the same key finished it."""
    stamp = folder / ".made-from"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (folder.parent / f"{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != key:
            if folder.exists():
                shutil.rmtree(folder)
            make(folder)
            stamp.write_text(key)
    return folder


def run_tool(command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> str:
    """Runs a set-up command quietly and returns its standard output."""
    result = subprocess.run(
        command, env={**os.environ, **(env or {})}, capture_output=True, text=True, check=False
    )
    if result.returncode != 0:
        words = shlex.join(map(str, command))
        raise HarnessError(f"{words} failed:\n{result.stdout}{result.stderr}")
    return result.stdout

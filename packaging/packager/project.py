"""What the checkout says about itself: its version and its files."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

NAME = "vramshim"
ROOT = Path(__file__).resolve().parents[2]
PYTHON_PACKAGE = ROOT / "python" / NAME
CMAKE_BUILD = ROOT / "build" / "cmake"
LAUNCHER = CMAKE_BUILD / "packaging" / "wheel_launcher"
PROGRAMS = ("vramshim-report", "vramshim-run")


class PackagingError(Exception):
    """The message says what is wrong and how to mend it."""


def output_of(command: Sequence[str | Path]) -> str:
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        words = shlex.join(map(str, command))
        raise PackagingError(f"{words} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def version() -> str:
    build_file = ROOT / "CMakeLists.txt"
    found = re.search(r"^project\(\w+ VERSION (\S+)", build_file.read_text("utf-8"), re.MULTILINE)
    if found is None:
        raise PackagingError(f"{build_file} has no line project({NAME} VERSION ...)")
    return found[1]


def files_under(folder: Path, prefix: str) -> dict[str, Path]:
    """By their names in an archive. Python's caches and hidden folders are left out."""
    files = {}
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = [name for name in subfolders if not name.startswith((".", "__pycache__"))]
        for path in (Path(parent, name) for name in names):
            files[f"{prefix}/{path.relative_to(folder)}"] = path
    return files

"""What the checkout says about itself: its version, its metadata and its files."""

from __future__ import annotations

import importlib
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

NAME = "vramshim"
ROOT = Path(__file__).resolve().parents[2]
PYTHON_PACKAGE = ROOT / "python" / NAME
CMAKE_BUILD = ROOT / "build" / "cmake"
LAUNCHER = CMAKE_BUILD / "packaging" / "wheel_launcher"
PROGRAMS = ("vramshim-report", "vramshim-run")
OLDEST_GLIBC = (2, 28)


class PackagingError(Exception):
    """The message says what is wrong and how to mend it."""


def output_of(command: Sequence[str | Path]) -> str:
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        words = shlex.join(map(str, command))
        raise PackagingError(f"{words} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def read_toml(path: Path) -> dict[str, Any]:
    parser = importlib.import_module("tomllib" if sys.version_info >= (3, 11) else "tomli")
    return dict(parser.loads(path.read_text(encoding="utf-8")))


def version() -> str:
    build_file = ROOT / "CMakeLists.txt"
    found = re.search(r"^project\(\w+ VERSION (\S+)", build_file.read_text("utf-8"), re.MULTILINE)
    if found is None:
        raise PackagingError(f"{build_file} has no line project({NAME} VERSION ...)")
    return found[1]


def core_metadata() -> str:
    """The text of METADATA and PKG-INFO."""
    project = read_toml(ROOT / "pyproject.toml")["project"]
    fields = [
        ("Metadata-Version", "2.2"),
        ("Name", project["name"]),
        ("Version", version()),
        ("Summary", project["description"]),
        ("License", project["license"]),
        ("Requires-Python", project["requires-python"]),
        *(("Classifier", each) for each in project["classifiers"]),
        *(("Requires-Dist", each) for each in project["dependencies"]),
    ]
    for extra, requirements in project["optional-dependencies"].items():
        fields.append(("Provides-Extra", extra))
        for requirement in requirements:
            name, _, marker = requirement.partition(";")
            condition = f"({marker.strip()}) and " if marker else ""
            fields.append(("Requires-Dist", f'{name.strip()}; {condition}extra == "{extra}"'))
    fields.append(("Description-Content-Type", "text/markdown"))
    readme = (ROOT / project["readme"]).read_text(encoding="utf-8")
    return "".join(f"{name}: {value}\n" for name, value in fields) + f"\n{readme}"


def files_under(folder: Path, prefix: str) -> dict[str, Path]:
    """By their names in an archive. Python's caches and hidden folders are left out."""
    files = {}
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = [name for name in subfolders if not name.startswith((".", "__pycache__"))]
        for path in (Path(parent, name) for name in names):
            files[f"{prefix}/{path.relative_to(folder)}"] = path
    return files


def source_files() -> list[str]:
    """What git tracks or, in an unpacked source archive, what that held."""
    if (ROOT / ".git").exists():
        names = output_of(["git", "-C", ROOT, "ls-files", "-z"]).split("\0")
    elif (ROOT / "SOURCES.txt").exists():
        names = (ROOT / "SOURCES.txt").read_text(encoding="utf-8").splitlines()
    else:
        raise PackagingError(f"{ROOT} is not a git checkout, so its sources are not known")
    return [name for name in names if (ROOT / name).is_file()]

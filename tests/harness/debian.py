"""Programs that only Debian packages, unpacked into .cache. Nothing is installed."""

import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from harness.cache import cached_folder, run_tool
from harness.paths import CACHE, HarnessError


def has_apt() -> bool:
    return shutil.which("apt-get") is not None


def with_missing_dependencies(packages: Sequence[str]) -> list[str]:
    """The packages, and whatever apt would install for them on this machine."""
    if not has_apt():
        return list(packages)
    plan = run_tool(["apt-get", "install", "--simulate", "--no-install-recommends", *packages])
    return sorted({*packages, *re.findall(r"^Inst (\S+)", plan, re.MULTILINE)})


def unpacked(name: str, packages: Sequence[str]) -> Path:
    """The root of a tree that holds the packages' files."""

    def unpack(folder: Path) -> None:
        folder.mkdir()
        download = subprocess.run(
            ["apt-get", "download", *packages], cwd=folder, capture_output=True, text=True
        )
        if download.returncode != 0:
            raise HarnessError(f"cannot get {name}; try apt-get update:\n{download.stderr}")
        for package in folder.glob("*.deb"):
            run_tool(["dpkg", "-x", package, folder])

    if not has_apt():
        raise HarnessError(f"{name} comes from Debian's packages, and there is no apt-get")
    return cached_folder(CACHE / name, " ".join(packages), unpack)

"""Programs that only Debian packages, unpacked into .cache. Nothing is installed."""

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from harness.cache import cached_folder, run_tool
from harness.paths import CACHE, HarnessError


def has_apt() -> bool:
    return shutil.which("apt-get") is not None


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

"""Real file systems of a test's own, in a mount namespace that goes when the test does."""

import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.machine import Word

# The least that each will be made in. The images are sparse.
_IMAGE_MIB = {"ext4": 160, "btrfs": 200, "xfs": 320}


def need_namespaces(*flags: str) -> None:
    command = ["unshare", *flags, "true"]
    if not shutil.which("unshare") or subprocess.run(command, capture_output=True).returncode:
        pytest.skip(f"unshare {' '.join(flags)} is not allowed here")


@dataclass(frozen=True)
class Disk:
    folder: Path  # As commands that run through `enter` know it.
    holder: int

    @property
    def from_outside(self) -> Path:
        return Path(f"/proc/{self.holder}/root{self.folder}")

    def enter(self, *command: Word) -> list[Word]:
        """The command, to be run in the disk's top folder."""
        return ["nsenter", "-m", "-t", str(self.holder), "env", "-C", self.folder, *command]

    def shell(self, script: str, check: bool = True) -> None:
        subprocess.run(self.enter("sh", "-c", script), check=check, capture_output=True)

    def free(self) -> int:
        return shutil.disk_usage(self.from_outside).free

    def fill(self, leaving: int = 0) -> None:
        self.shell(f"fallocate -l {max(self.free() - leaving, 1)} filler", check=False)
        if leaving == 0:
            self.shell("cat /dev/zero >>filler; sync -f .; cat /dev/zero >>filler", check=False)

    @contextmanager
    def frozen(self) -> Iterator[None]:
        self.shell("fsfreeze -f .")
        try:
            yield
        finally:
            self.shell("fsfreeze -u .")


@contextmanager
def mounted(kind: str, scratch: Path) -> Iterator[Disk]:
    need_namespaces("-m")
    if not shutil.which(f"mkfs.{kind}"):
        pytest.skip(f"mkfs.{kind} is not installed")
    image, folder = scratch / "image", scratch / "disk"
    folder.mkdir()
    with image.open("wb") as file:
        file.truncate(_IMAGE_MIB[kind] << 20)
    subprocess.run([f"mkfs.{kind}", "-q", image], check=True, capture_output=True)
    # The shell thaws the disk even if the test is killed.
    script = 'mount -o loop "$0" "$1" || exit; echo mounted; read line; fsfreeze -u "$1"'
    with subprocess.Popen(
        ["unshare", "-m", "sh", "-c", script, image, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as holder:
        assert holder.stdout is not None
        image_is_mounted = holder.stdout.readline() == b"mounted\n"
        image.unlink()
        if not image_is_mounted:
            pytest.skip(f"an image of {kind} cannot be mounted here")
        disk = Disk(folder, holder.pid)
        assert disk.from_outside.stat().st_dev != scratch.stat().st_dev
        yield disk

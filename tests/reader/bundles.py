"""Looks into bundles, and makes altered ones."""

import io
import re
import subprocess
import tarfile

from harness.paths import TOOLCHAIN


def members(path):
    with tarfile.open(path) as archive:
        return {m.name.split("/", 1)[1]: archive.extractfile(m).read() for m in archive}


def unzstd(data):
    """The bytes, and then every zstd frame among them unpacked."""
    pieces = [data]
    for frame in re.finditer(b"VBLK", data):
        size = int.from_bytes(data[frame.start() + 16 :][:4], "little")
        packed = data[frame.start() + 104 :][:size]
        if size == 0:
            continue
        zstd = [TOOLCHAIN / "bin" / "zstd", "-dcf"]
        pieces.append(subprocess.run(zstd, input=packed, capture_output=True, check=True).stdout)
    return b"".join(pieces)


def repack(path, files):
    with tarfile.open(path, "w:gz", format=tarfile.USTAR_FORMAT) as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name if name.startswith("/") else f"vramshim-x/{name}")
            if isinstance(data, str):
                entry.type, entry.linkname, data = tarfile.SYMTYPE, data, b""
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))

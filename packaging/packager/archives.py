"""Writes wheels and tar files, whole or not at all. SOURCE_DATE_EPOCH fixes their dates."""

from __future__ import annotations

import base64
import csv
import gzip
import hashlib
import io
import os
import stat
import tarfile
import time
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import BinaryIO, Union

from packager import project

# By name in the archive: a file to copy, or text.
Members = Mapping[str, Union[Path, str]]

WHEEL_TAG = "py3-none-manylinux_{}_{}_x86_64".format(*project.OLDEST_GLIBC)
_EARLIEST_ZIP_DATE = 315532800


def date() -> int:
    return max(int(os.environ.get("SOURCE_DATE_EPOCH") or time.time()), _EARLIEST_ZIP_DATE)


def _contents(member: Path | str) -> tuple[bytes, int]:
    """The bytes and the mode, which does not depend on the packager's umask."""
    if isinstance(member, str):
        return member.encode(), 0o644
    return member.read_bytes(), 0o755 if member.stat().st_mode & stat.S_IXUSR else 0o644


@contextmanager
def _whole_file(path: Path) -> Iterator[BinaryIO]:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with partial.open("wb") as stream:
            yield stream
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_tar(path: Path, members: Members) -> Path:
    now = date()
    folders = {str(folder) for name in members for folder in PurePosixPath(name).parents} - {"."}
    with _whole_file(path) as stream:
        packed = gzip.GzipFile("", "wb", compresslevel=6, fileobj=stream, mtime=now)
        with packed, tarfile.open(fileobj=packed, mode="w") as archive:
            for name in sorted({*folders, *members}, key=lambda name: name.split("/")):
                entry = tarfile.TarInfo(name)
                entry.mtime = now
                if name in folders:
                    entry.type, entry.mode = tarfile.DIRTYPE, 0o755
                    archive.addfile(entry)
                else:
                    data, entry.mode = _contents(members[name])
                    entry.size = len(data)
                    archive.addfile(entry, io.BytesIO(data))
    return path


def stem() -> str:
    return f"{project.NAME}-{project.version()}"


def dist_info() -> Members:
    """What an installer knows about the wheel before it is built."""
    files = {
        "METADATA": project.core_metadata(),
        "WHEEL": f"Wheel-Version: 1.0\nGenerator: {project.NAME}\n"
        f"Root-Is-Purelib: false\nTag: {WHEEL_TAG}\n",
    }
    return {f"{stem()}.dist-info/{name}": text for name, text in files.items()}


def launchers() -> Members:
    return {f"{stem()}.data/scripts/{program}": project.LAUNCHER for program in project.PROGRAMS}


def wheel_name() -> str:
    return f"{stem()}-{WHEEL_TAG}.whl"


def write_wheel(folder: Path, members: Members) -> Path:
    path = folder / wheel_name()
    now = time.gmtime(date())[:6]
    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    record_name = f"{stem()}.dist-info/RECORD"
    everything = {**members, **dist_info()}
    with _whole_file(path) as stream, zipfile.ZipFile(stream, "w") as archive:

        def add(name: str, data: bytes, mode: int) -> None:
            entry = zipfile.ZipInfo(name, now)
            entry.external_attr = (stat.S_IFREG | mode) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)

        for name in sorted(everything, key=lambda name: (".dist-info/" in name, name)):
            data, mode = _contents(everything[name])
            add(name, data, mode)
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=")
            rows.writerow([name, f"sha256={digest.decode()}", len(data)])
        rows.writerow([record_name, "", ""])
        add(record_name, *_contents(record.getvalue()))
    return path


def write_source_archive(folder: Path) -> Path:
    names = project.source_files()
    members: dict[str, Path | str] = {f"{stem()}/{name}": project.ROOT / name for name in names}
    members[f"{stem()}/PKG-INFO"] = project.core_metadata()
    members[f"{stem()}/SOURCES.txt"] = "".join(f"{name}\n" for name in names)
    return write_tar(folder / f"{stem()}.tar.gz", members)

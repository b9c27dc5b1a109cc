"""Writes tar files, whole or not at all. SOURCE_DATE_EPOCH fixes their dates."""

from __future__ import annotations

import gzip
import io
import os
import stat
import tarfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import BinaryIO, Union

# By name in the archive: a file to copy, or text.
Members = Mapping[str, Union[Path, str]]


def date() -> int:
    return int(os.environ.get("SOURCE_DATE_EPOCH") or time.time())


def _contents(member: Path | str) -> tuple[bytes, int]:
    """The bytes and the mode, which does not depend on the packager's umask."""
    if isinstance(member, str):
        return member.encode(), 0o644
    return member.read_bytes(), 0o755 if member.stat().st_mode & stat.S_IXUSR else 0o644


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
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
    with whole_file(path) as stream:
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

"""Holds every binary to what the packages promise: glibc 2.28, and nothing else of the machine."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Set
from pathlib import Path

from packager.project import OLDEST_GLIBC, PackagingError, output_of

_GLIBC = re.compile(r"ld-linux-x86-64\.so\.2|lib(c|m|dl|rt|pthread|util|resolv)\.so\.\d")


def _faults(description: str, bundled: Set[str]) -> Iterator[str]:
    search_path = re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", description)
    for folder in (folder for each in search_path for folder in each.split(":")):
        if not folder.startswith("$ORIGIN"):
            yield f"searches {folder}"
    for library in re.findall(r"\(NEEDED\).*\[(.*)\]", description):
        if not _GLIBC.fullmatch(library) and not (search_path and library in bundled):
            yield f"needs {library}, which it does not bring"
    for version in re.findall(r"Name: GLIBC_(\S+) +Flags", description):
        numbers = version.split(".")
        if not all(map(str.isdigit, numbers)) or tuple(map(int, numbers)) > OLDEST_GLIBC:
            yield f"needs GLIBC_{version}"


def check(readelf: Path, binaries: Iterable[Path], bundled: Set[str]) -> None:
    faults = [
        f"\n  {binary.name} {fault}"
        for binary in binaries
        for fault in _faults(output_of(["env", "LC_ALL=C", readelf, "-WdV", binary]), bundled)
    ]
    if faults:
        raise PackagingError(
            "these would not run on every machine. Remove build/ and try again:" + "".join(faults)
        )

"""Holds every binary to what the packages promise: glibc 2.28, and nothing else of the machine.

auditwheel reads the binaries and knows the platform's rules. Its command cannot do the check: it
takes our own libstdc++ and zlib for the system's, and would let a program use the system's.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from auditwheel.architecture import Architecture
from auditwheel.elfutils import elf_file_filter, elf_find_versioned_symbols
from auditwheel.lddtree import ldd
from auditwheel.libc import Libc
from auditwheel.policy import WheelPolicies

from packager.project import PackagingError

PLATFORM = "manylinux_2_28_x86_64"

_GLIBC = re.compile(r"ld-linux-x86-64\.so\.2|lib(c|m|dl|rt|pthread|util|resolv)\.so\.\d")


def _faults_in_linking(binary: Path, tree: Path) -> Iterator[str]:
    linked = ldd(binary)
    for folder in (*linked.rpath, *linked.runpath):
        if not Path(folder).resolve().is_relative_to(tree):
            yield f"searches {folder}"
    for name, library in linked.libraries.items():
        is_brought = library.realpath and library.realpath.resolve().is_relative_to(tree)
        if not is_brought and not _GLIBC.fullmatch(name):
            yield f"needs {name}, which it does not bring"


def check(tree: Path, *others: Path) -> None:
    """Checks the binaries of an installed tree, and others that go with it."""
    tree = tree.resolve()
    policy = WheelPolicies(libc=Libc.GLIBC, arch=Architecture.x86_64).get_policy_by_name(PLATFORM)
    allowed = {f"GLIBC_{version}" for version in policy.symbol_versions["GLIBC"]}
    faults: list[str] = []
    for binary, elf in elf_file_filter([*filter(Path.is_file, tree.rglob("*")), *others]):
        found = [
            f"needs {version}"
            for library, version in elf_find_versioned_symbols(elf)
            if _GLIBC.fullmatch(library) and version not in allowed
        ]
        # What a bundled library needs is found through the programs that load it.
        if binary.parent != tree / "lib" / "vramshim":
            found += _faults_in_linking(binary, tree)
        faults += (f"\n  {binary.name} {fault}" for fault in found)
    if faults:
        raise PackagingError(
            "these would not run on every machine. Remove build/ and try again:" + "".join(faults)
        )

"""Runs clang-tidy in parallel, and remembers by content which files were clean."""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from harness.cache import run_tool
from harness.paths import CACHE, CMAKE_BUILD, ROOT, binutil

CLEAN = CACHE / "clang-tidy"
INCLUDE = re.compile(rb'^\s*#\s*include "([^"]+)"', re.MULTILINE)
# What else decides a result: the checks, the tool's version and the libraries' headers.
SETTINGS = (".clang-tidy", "tests/requirements/lint.txt", "environment.yml")
BATCH_SIZE = 20
# A using-declaration, a type, or a function or constant that is no member.
TOP_LEVEL_NAME = re.compile(
    r"^(?:using [\w:]+::(\w+);|(?:using|struct|class|enum class|enum) (\w+)"
    r"|(?!namespace)\w[^(=\n]* (\w+) ?[(=[{])",
    re.MULTILINE,
)


@functools.cache
def direct_includes(file: Path) -> list[Path]:
    names = map(os.fsdecode, INCLUDE.findall(file.read_bytes()))
    candidates = (folder / name for name in names for folder in (ROOT, file.parent))
    return [candidate.resolve() for candidate in candidates if candidate.is_file()]


def with_includes(file: Path) -> set[Path]:
    found, pending = {file}, [file]
    while pending:
        new = set(direct_includes(pending.pop())) - found
        found |= new
        pending += new
    return found


@functools.cache
def toolchain_flags() -> list[str]:
    """Points clang at the headers that the build's g++ uses."""
    gcc = binutil("g++")
    sysroot = run_tool([gcc, "-print-sysroot"]).strip()
    installation = Path(run_tool([gcc, "-print-libgcc-file-name"]).strip()).parent.resolve()
    return [f"--sysroot={sysroot}", f"--gcc-install-dir={installation}", "-w"]


def flags_of(command: str) -> tuple[str, ...]:
    """Without GCC's precompiled header, which clang cannot read."""
    words = shlex.split(re.sub(r"-Winvalid-pch -include \S+", "", command))
    return tuple(words[1 : words.index("-o")])


def stamp_of(unit: Path, flags: Sequence[str]) -> Path:
    key = hashlib.sha256(shlex.join([str(unit), *flags]).replace(str(ROOT), "").encode())
    for file in (*(ROOT / name for name in SETTINGS), *sorted(with_includes(unit))):
        key.update(file.read_bytes())
    return CLEAN / key.hexdigest()


@dataclass
class Batch:
    """Files that are checked as one, which parses the libraries' headers once for all."""

    flags: tuple[str, ...]
    units: list[Path] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)


def plan(units: dict[Path, tuple[str, ...]]) -> list[Batch]:
    """Keeps files apart that seem to give one name different meanings."""
    batches: list[Batch] = []
    for unit, flags in units.items():
        names = {
            next(filter(None, found.groups())): found[0] if found[1] else str(unit)
            for found in TOP_LEVEL_NAME.finditer(unit.read_text())
        }
        fitting = (
            batch
            for batch in batches
            if batch.flags == flags
            and len(batch.units) < BATCH_SIZE
            and all(batch.names.get(name, meaning) == meaning for name, meaning in names.items())
        )
        batch = next(fitting, None) if unit.is_relative_to(ROOT / "reader") else None
        if batch is None:
            batches.append(batch := Batch(flags))
        batch.units.append(unit)
        batch.names |= names
    return batches


def check_batch(clang_tidy: Path, units: list[Path], flags: tuple[str, ...]) -> bool:
    first = [word for unit in units[:-1] for word in ("-include", str(unit))]
    result = subprocess.run(
        [str(clang_tidy), "--quiet", str(units[-1]), "--", *flags, *first, *toolchain_flags()],
        capture_output=True,
        text=True,
        check=False,
    )
    if result.returncode == 0:
        for unit in units:
            stamp_of(unit, flags).touch()
        return True
    if len(units) == 1:
        print(result.stdout or result.stderr, end="", flush=True)
        return False
    # The files may merely clash, so only one that fails alone counts.
    blamed = [
        unit for unit in units if re.search(rf"{re.escape(str(unit))}\S+ error", result.stdout)
    ]
    parts = [[unit] for unit in blamed or units[:1]]
    parts.append([unit for unit in units if [unit] not in parts])
    results = [check_batch(clang_tidy, part, flags) for part in parts if part]
    return all(results)


def check(clang_tidy: Path, files: Sequence[Path]) -> bool:
    """Checks the files that the build compiles. A header is checked through one that uses it."""
    entries = json.loads((CMAKE_BUILD / "compile_commands.json").read_text())
    commands = {
        Path(entry["file"]): flags_of(entry["command"])
        for entry in entries
        if entry["file"].endswith((".cc", ".c"))
    }
    wanted = {ROOT / file for file in files}
    units = sorted(wanted & commands.keys())
    for header in sorted(wanted - commands.keys()):
        users = [unit for unit in (*units, *commands) if header in with_includes(unit)]
        if users and users[0] not in units:
            units.append(users[0])
    CLEAN.mkdir(exist_ok=True)
    batches = plan({u: commands[u] for u in units if not stamp_of(u, commands[u]).exists()})
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(
            pool.map(lambda batch: check_batch(clang_tidy, batch.units, batch.flags), batches)
        )
    return all(results)

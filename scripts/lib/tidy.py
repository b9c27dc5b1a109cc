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
from pathlib import Path

from harness.cache import run_tool
from harness.paths import CMAKE_BUILD, ROOT, binutil

INCLUDE = re.compile(rb'^\s*#\s*include "([^"]+)"', re.MULTILINE)
# What else decides a result: the checks, the tool's version and the libraries' headers.
SETTINGS = (".clang-tidy", "tests/requirements/lint.txt", "environment.yml")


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


def check_unit(clang_tidy: Path, stamps: Path, unit: Path, command: str) -> bool:
    words = shlex.split(command)
    flags = words[1 : words.index("-o")]
    # Clang cannot read GCC's precompiled header. Without it, a missing #include shows too.
    if "-include" in flags:
        del flags[flags.index("-include") : flags.index("-include") + 2]
    flags = [flag for flag in flags if not flag.startswith("-mstringop")]
    key = hashlib.sha256(shlex.join([str(unit), *flags]).replace(str(ROOT), "").encode())
    for file in (*(ROOT / name for name in SETTINGS), *sorted(with_includes(unit))):
        key.update(file.read_bytes())
    stamp = stamps / key.hexdigest()
    if stamp.exists():
        return True
    result = subprocess.run(
        [
            str(clang_tidy),
            "--quiet",
            f"--config-file={ROOT}/.clang-tidy",
            str(unit),
            "--",
            *flags,
            *toolchain_flags(),
        ],
        capture_output=True,
        text=True,
        check=False,
    )
    if result.returncode != 0:
        print(result.stdout or result.stderr, end="", flush=True)
        return False
    stamp.touch()
    return True


def check(clang_tidy: Path, stamps: Path, files: Sequence[Path]) -> bool:
    """Checks the files that the build compiles. Any other, be it a header or one of a batch, is
    checked through one that includes it.
    """
    entries = json.loads((CMAKE_BUILD / "compile_commands.json").read_text())
    commands = {
        Path(entry["file"]): entry["command"]
        for entry in entries
        if entry["file"].endswith((".cc", ".c", ".cxx"))
    }
    wanted = {ROOT / file for file in files}
    units = sorted(wanted & commands.keys())
    for header in sorted(wanted - commands.keys()):
        users = [unit for unit in (*units, *commands) if header in with_includes(unit)]
        if users and users[0] not in units:
            units.append(users[0])
    stamps.mkdir(exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = pool.map(lambda unit: check_unit(clang_tidy, stamps, unit, commands[unit]), units)
        return False not in list(results)

"""Finds the programs that this package runs."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from vramshim._errors import Error

WHEEL_TREE = Path(__file__).absolute().parent / "_tree"
_REPORT = "vramshim-report"
_OVERRIDE = "VRAMSHIM_REPORT"


def report_program() -> Path:
    """`vramshim-report`: VRAMSHIM_REPORT, or the wheel's, the loaded shim's, or that on PATH."""
    if override := os.environ.get(_OVERRIDE):
        if found := shutil.which(override):
            return Path(found).absolute()
        raise Error(f"{_OVERRIDE}={override} is not a program: unset it, or name {_REPORT}")
    for tree in (WHEEL_TREE, _tree_of_loaded_shim()):
        if tree and os.access(program := tree / "bin" / _REPORT, os.X_OK):
            return program
    if found := shutil.which(_REPORT):
        return Path(found).absolute()
    raise Error(
        f"{_REPORT} was not found: install vramshim's wheel, put its bin folder on PATH, "
        f"or set {_OVERRIDE}"
    )


def _tree_of_loaded_shim() -> Path | None:
    try:
        mappings = Path("/proc/self/maps").read_bytes()
    except OSError:
        return None
    for line in mappings.splitlines():
        if line.endswith(b"/libvramshim.so"):
            return Path(os.fsdecode(line[line.index(b"/") :])).parent.parent
    return None

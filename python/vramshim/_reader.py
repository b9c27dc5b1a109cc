"""Runs `vramshim-report`, which does all the analysis."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from vramshim._errors import Error
from vramshim._programs import report_program
from vramshim._shim import shim

_PREFIX = "vramshim-report: "
_FOUND_A_RISK = 2  # From `check` and `diagnose`, which have then done their work.


def _flags(options: Mapping[str, object]) -> list[str]:
    """min_size="1M" is --min-size=1M, True is a bare flag, and a list repeats its option."""
    words = []
    for name, given in options.items():
        flag = "--" + name.rstrip("_").replace("_", "-")
        for value in given if isinstance(given, (list, tuple)) else [given]:
            if value is True:
                words.append(flag)
            elif value is not None and value is not False:
                words.append(f"{flag}={value}")
    return words


def warn(remarks: Iterable[str]) -> None:
    """As from the line that called this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    for remark in remarks:
        warnings.warn(f"vramshim: {remark}", RuntimeWarning, stacklevel=level)


def run(verb: str, paths: Sequence[str], options: Mapping[str, object]) -> str:
    """Its output. What it remarks on standard error, such as lost events, becomes a warning."""
    program = report_program()
    if shim is not None:
        shim.flush()  # The recording may be this process's.
    try:
        done = subprocess.run(
            [os.fspath(program), verb, *paths, *_flags(options)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
    except OSError as error:
        raise Error(f"{program} could not be run: {error.strerror}") from error
    remarks = [" ".join(each.split()) for each in done.stderr.split(_PREFIX) if each.strip()]
    if done.returncode not in (0, _FOUND_A_RISK):
        raise Error(" ".join(remarks) or f"{program} ended with status {done.returncode}")
    warn(remarks)
    return done.stdout


def run_json(verb: str, paths: Sequence[str], options: Mapping[str, object]) -> dict[str, Any]:
    if verb == "watch":
        raise Error('watch writes a document a line. Use text("watch", json=True, duration=0).')
    if options.get("output") is not None:
        raise Error(f'json() writes no file. Use text("{verb}", json=True, output=...).')
    document: dict[str, Any] = json.loads(run(verb, paths, {**options, "json": True}))
    return document

"""Checks that includes run one way, as docs/architecture.md lays down."""

from collections.abc import Sequence
from pathlib import Path

from harness.paths import ROOT
from tidy import direct_includes

READER = ("reader/input/", "reader/model/", "reader/analysis/", "reader/output/", "reader/cli/")
# The part of shim/ that holds no hook, and on which the job and the programs must agree.
SHARED_WITH_PROGRAMS = (
    "shim/system/folders.h",
    "shim/system/job.h",
    "shim/system/probe/",
    "shim/system/setting_table.h",
    "shim/system/settings.h",
    "shim/system/site_file.h",
    "shim/system/text.h",
)
# The shim and the reader mask secrets by the same rules.
SECRET_RULES = "shim/system/secrets.h"
MAY_INCLUDE = {
    "recorder/": ("recorder/",),
    "shim/": ("recorder/", "shim/", "include/"),
    **{layer: ("recorder/", *READER[: place + 1]) for place, layer in enumerate(READER)},
    "reader/input/": ("recorder/", READER[0], SECRET_RULES),
    "reader/cli/": ("recorder/", *READER, *SHARED_WITH_PROGRAMS),
}


def check(files: Sequence[Path]) -> bool:
    """`files` are relative to the root."""
    faults = [
        f"{file}: nothing in {layer} may include {name}"
        for file in files
        for layer, allowed in MAY_INCLUDE.items()
        if str(file).startswith(layer)
        for name in (str(header.relative_to(ROOT)) for header in direct_includes(ROOT / file))
        if not name.startswith(allowed)
    ]
    for fault in faults:
        print(fault)
    return not faults

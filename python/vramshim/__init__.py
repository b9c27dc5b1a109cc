"""Annotate a job for vramshim, the flight recorder for GPU memory, and read its recordings.

`phase`, `step`, `mark` and `watch` do nothing unless the job runs under the shim. `profile`
measures a block or a function, and `load` reads a recording.
"""

from typing import TYPE_CHECKING

from vramshim._annotations import Phase, is_active, mark, phase, step
from vramshim._errors import Error
from vramshim._profiling import Profile, profile
from vramshim._report import Report, load
from vramshim._results import Finding, Frame, Holder, Rows, Verdict
from vramshim._second_opinion import SecondOpinion
from vramshim._watching import Watch, watch

__all__ = [
    "Error",
    "Finding",
    "Frame",
    "Holder",
    "Phase",
    "Profile",
    "Report",
    "Rows",
    "SecondOpinion",
    "Verdict",
    "Watch",
    "is_active",
    "load",
    "mark",
    "phase",
    "profile",
    "step",
    "watch",
]

if TYPE_CHECKING:
    __version__: str
else:

    def __getattr__(name: str) -> str:
        if name != "__version__":
            raise AttributeError(f"module 'vramshim' has no attribute {name!r}")
        from vramshim._version import find_version

        return find_version()

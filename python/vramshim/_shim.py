"""The functions of vramshim.h, if the shim is in this process."""

from __future__ import annotations

import ctypes
import os
import sys
from typing import Any, Callable

ROLE_NONE, ROLE_PARAMETER, ROLE_GRADIENT, ROLE_OPTIMIZER_STATE, ROLE_BUFFER = range(-1, 4)


class Shim:
    def __init__(self) -> None:
        # Most calls are too short to be worth giving up the GIL.
        library = ctypes.PyDLL(None)  # type: ignore[arg-type,unused-ignore]

        def bind(name: str, result: Any, *arguments: Any, source: Any = library) -> Any:
            function = source[f"vramshim_{name}"]
            function.restype, function.argtypes = result, arguments
            return function

        text, number, size = ctypes.c_char_p, ctypes.c_int, ctypes.c_int64
        self.is_active: Callable[[], int] = bind("is_active", number)
        self.phase_push: Callable[[bytes], None] = bind("phase_push", None, text)
        self.phase_pop: Callable[[], None] = bind("phase_pop", None)
        self.module_push: Callable[[bytes], None] = bind("module_push", None, text)
        self.module_pop: Callable[[], None] = bind("module_pop", None)
        self.value: Callable[[bytes, float], None] = bind("value", None, text, ctypes.c_double)
        self.step: Callable[[], None] = bind("step", None)
        self.mark: Callable[[bytes], int] = bind("mark", ctypes.c_uint64, text)
        self.label: Callable[[int, bytes, bytes, bytes, int], None] = bind(
            "label", None, ctypes.c_void_p, text, text, text, number
        )
        self.allocated_bytes: Callable[[int], int] = bind("allocated_bytes", size, number)
        self.peak_bytes: Callable[[int], int] = bind("peak_allocated_bytes", size, number)
        self.reset_peak: Callable[[int], None] = bind("reset_peak", None, number)
        self._flush: Callable[[], bytes | None] = bind("flush", text, source=ctypes.CDLL(None))

    def flush(self) -> str | None:
        """The job's folder, brought up to date. None if nothing is being recorded."""
        folder = self._flush()
        return os.fsdecode(folder) if folder else None


def _find() -> tuple[Shim | None, str]:
    try:
        found = Shim()
    except (AttributeError, OSError, TypeError):  # The last is Windows.
        return None, (
            "the shim is not loaded. Start Python with `vramshim-run -- python ...`, or in a "
            "notebook choose a kernel that has it in LD_PRELOAD"
        )
    if found.is_active():
        return found, ""
    return None, "the shim is switched off, by VRAMSHIM_DISABLE or this site's defaults"


shim, WHY_ABSENT = _find()


def encode(text: object) -> bytes:
    return str(text).replace("\0", "\\0").encode(errors="backslashreplace")


def being_compiled() -> bool:
    """True only to torch.compile as it reads the code: a call of the shim would split its graph."""
    compiler = sys.modules.get("torch.compiler")
    return (
        compiler is not None
        and hasattr(compiler, "is_dynamo_compiling")
        and compiler.is_dynamo_compiling()
    )

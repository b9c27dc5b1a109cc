"""What a job says about itself: phases, steps and marks."""

from __future__ import annotations

import warnings
from contextlib import nullcontext
from typing import Any, SupportsFloat, cast

from vramshim._shim import being_compiled, encode, shim
from vramshim._wrapping import Function, decorate


class Phase:
    """What `phase` returns. It has no state, so it may be nested, reused and shared by threads."""

    __slots__ = ("_name",)

    def __init__(self, name: bytes) -> None:
        self._name = name

    def __enter__(self) -> None:
        if shim is not None and not being_compiled():
            shim.phase_push(self._name)

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if shim is not None and not being_compiled():
            shim.phase_pop()

    def __call__(self, function: Function) -> Function:
        return function if shim is None else decorate(function, running=self._context)

    def _context(self) -> Any:
        return nullcontext() if being_compiled() else self


def is_active() -> bool:
    """Whether the shim is in this process and switched on."""
    return shim is not None


def phase(name: str) -> Phase:
    """Names a part of the job, as a context manager or a decorator. Phases nest.

    A decorated generator or coroutine is in its phase only while it runs.
    """
    if being_compiled():
        return cast(Phase, nullcontext())  # It can resume this one after a graph break.
    if callable(name):
        raise TypeError('phase needs a name, as in @vramshim.phase("validation")')
    return Phase(b"" if shim is None else encode(name))


def step(**values: SupportsFloat | None) -> None:
    """Ends a step, with figures such as `loss=loss, epoch=3`. The optimizer then ends no more.

    A tensor is read only under the shim, and reading one on a GPU waits for that GPU.
    """
    if shim is None or being_compiled():
        return
    for name, value in values.items():
        if value is None:
            continue
        try:
            number = float(value.item() if hasattr(value, "item") else value)
        except (TypeError, ValueError, RuntimeError, OverflowError) as error:
            # The job would have gone on without the shim.
            warnings.warn(f"vramshim.step left out {name}: {error}", RuntimeWarning, stacklevel=2)
        else:
            shim.value(encode(name), number)
    shim.step()


def mark(text: str) -> None:
    """Names this moment."""
    if shim is not None and not being_compiled():
        shim.mark(encode(text))

"""`profile`: the peak, growth and top sites of a block or a function."""

from __future__ import annotations

import functools
import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple, overload

from vramshim import _reader
from vramshim._errors import Error
from vramshim._results import Holder, Rows, build, format_size
from vramshim._shim import WHY_ABSENT, Shim, being_compiled, shim
from vramshim._wrapping import Function, decorate

_DEVICES = range(64)
_SITES_PRINTED = 5

_lock = threading.RLock()
_open_spans: list[_Span] = []


def _forget_after_fork() -> None:
    global _lock  # noqa: PLW0603
    _lock = threading.RLock()  # Its holder may have been another thread.


if shim is not None:
    os.register_at_fork(after_in_child=_forget_after_fork)


class _Levels(NamedTuple):
    device: int
    start: int
    peak: int
    end: int


def _read_counters(shim: Shim) -> dict[int, int]:
    """The shim has one peak a device, so every open span is told of it before it is reset."""
    allocated = {d: size for d in _DEVICES if (size := shim.allocated_bytes(d)) >= 0}
    for device in allocated:
        peak = shim.peak_bytes(device)
        shim.reset_peak(device)
        for span in _open_spans:
            span.peaks[device] = max(span.peaks.get(device, 0), peak)
    return allocated


class _Span:
    """One run of the block. PyTorch's figures come from counters, and the rest from the reader."""

    def __init__(self, shim: Shim, device: int | None) -> None:
        self._shim = shim
        self._device = device
        self._pid = os.getpid()
        self._end: dict[int, int] = {}
        self.last_event = 0
        with _lock:
            self._first_event = shim.mark(b"profile begins")
            self._start = _read_counters(shim)
            self.peaks = dict(self._start)
            _open_spans.append(self)

    def close(self) -> None:
        with _lock:
            self._end = _read_counters(self._shim)
            _open_spans.remove(self)
            self.last_event = self._shim.mark(b"profile ends")

    @functools.cached_property
    def levels(self) -> _Levels | None:
        """On the device that was asked for, or else the one that rose the most."""
        found = [_Levels(d, self._start.get(d, 0), self.peaks[d], n) for d, n in self._end.items()]
        found = [each for each in found if self._device in (None, each.device)]
        return max(
            found or self._read_levels(),
            key=lambda each: (each.peak - each.start, each.peak),
            default=None,
        )

    def _read_levels(self) -> Iterator[_Levels]:
        def totals(devices: dict[int, Any]) -> dict[int, int]:
            return {
                index: each["allocated_bytes" if each["layer"] == "allocator" else "driver_bytes"]
                for index, each in devices.items()
            }

        first, last = self._first_event, self.last_event
        start = totals(self._top(0, first, "end")) if first else {}
        end = totals(self._top(0, last, "end"))
        for device, peak in totals(self._at_peak).items():
            if self._device in (None, device):
                yield _Levels(device, start.get(device, 0), peak, end[device])

    @functools.cached_property
    def _at_peak(self) -> dict[int, Any]:
        return self._top(self._first_event, self.last_event, "peak")

    def holders(self, device: int) -> Rows[Holder]:
        listed = self._at_peak.get(device, {}).get("holders") or []
        return Rows(build(Holder, each) for each in listed)

    def _top(self, first: int, last: int, moment: str) -> dict[int, Any]:
        if (folder := self._shim.flush()) is None:
            raise Error("this process is no longer being recorded")
        window = {"from": (first and f"event:{first}") or None, "to": f"event:{last}", "at": moment}
        document = _reader.run_json("top", [folder], {"pid": self._pid, **window})
        if not document["exact"]:
            reasons = " ".join(caveat["text"] for caveat in document["caveats"])
            warnings.warn(f"vramshim.profile is not exact. {reasons}", RuntimeWarning, stacklevel=1)
        return {each["index"]: each for each in document["devices"]}


class Profile:
    """What `profile` returns. It has the figures of the block or call that ended last.

    They are of the whole process on one GPU, other threads included. Each is None, with a
    warning, where `not_measured` gives a reason.
    """

    def __init__(self, device: int | None = None) -> None:
        self._asked_device = device
        self._entered: list[tuple[int, _Span]] = []  # With the thread.
        self._span: _Span | None = None

    def __enter__(self) -> Profile:
        if shim is not None and not being_compiled():
            self._entered.append((threading.get_ident(), _Span(shim, self._asked_device)))
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if shim is None or being_compiled() or not self._entered:
            return
        with _lock:
            own = [each for each in self._entered if each[0] == threading.get_ident()]
            entry = (own or self._entered)[-1]
            self._entered.remove(entry)
        self._finish(entry[1])

    def __call__(self, function: Function) -> Function:
        decorated = decorate(function, whole=self._context)
        decorated.profile = self  # type: ignore[attr-defined]
        return decorated

    def _context(self) -> Any:
        return nullcontext() if shim is None or being_compiled() else self._one_call(shim)

    @contextmanager
    def _one_call(self, shim: Shim) -> Iterator[None]:
        """Calls of a generator or a coroutine may overlap without nesting."""
        span = _Span(shim, self._asked_device)
        try:
            yield
        finally:
            self._finish(span)

    def _finish(self, span: _Span) -> None:
        span.close()
        self._span = span

    @property
    def not_measured(self) -> str | None:
        """Why there are no figures, or None if there are."""
        if shim is None:
            return WHY_ABSENT
        if self._span is None:
            return "the block or function has not run to its end, other than under torch.compile"
        if self._span.last_event == 0:
            return "nothing was recorded: no GPU had been used, or the recording could not start"
        if self._span.levels is None:
            which = "a GPU" if self._asked_device is None else f"GPU {self._asked_device}"
            return f"nothing had been allocated on {which}"
        return None

    def _levels(self) -> _Levels | None:
        if (reason := self.not_measured) is None and self._span is not None:
            return self._span.levels
        warnings.warn(f"vramshim.profile has no figures: {reason}", RuntimeWarning, stacklevel=3)
        return None

    @property
    def device(self) -> int | None:
        """The GPU that was asked for, or else the one on which memory rose the most."""
        return levels.device if (levels := self._levels()) else None

    @property
    def start_bytes(self) -> int | None:
        """What was allocated when it began."""
        return levels.start if (levels := self._levels()) else None

    @property
    def peak_bytes(self) -> int | None:
        """The most that was allocated while it ran, `start_bytes` included."""
        return levels.peak if (levels := self._levels()) else None

    @property
    def growth_bytes(self) -> int | None:
        """What was allocated when it ended, less `start_bytes`."""
        return levels.end - levels.start if (levels := self._levels()) else None

    @property
    def sites(self) -> Rows[Holder] | None:
        """The lines whose new blocks were live at its peak, largest first. Reads the recording."""
        levels = self._levels()
        return self._span.holders(levels.device) if levels and self._span else None

    def __repr__(self) -> str:
        if self.not_measured or not (levels := self._levels()):
            return f"Not measured: {self.not_measured}."
        growth = levels.end - levels.start
        lines = [
            f"Peak    {format_size(levels.peak)} on GPU {levels.device}, "
            f"{format_size(levels.peak - levels.start)} above the start",
            f"Growth  {'+' if growth > 0 else ''}{format_size(growth)}",
        ]
        try:
            sites = self.sites or Rows()
        except Error as error:
            return "\n".join([*lines, f"Sites   not known: {error}"])
        for number, holder in enumerate(sites[:_SITES_PRINTED]):
            place = repr(str(holder.site or "(no stack)"))[1:-1]  # Spells out control characters.
            lines.append(f"{'' if number else 'Sites':8}{format_size(holder.bytes):>10}  {place}")
        if len(sites) > _SITES_PRINTED:
            rest = sum(holder.bytes for holder in sites[_SITES_PRINTED:])
            lines.append(f"{'':8}{format_size(rest):>10}  {len(sites) - _SITES_PRINTED} more")
        return "\n".join(lines)


@overload
def profile(*, device: int | None = None) -> Profile: ...
@overload
def profile(function: Function, /, *, device: int | None = None) -> Function: ...
def profile(function: Any = None, /, *, device: int | None = None) -> Any:
    """Measures a block, or as a decorator each call of a function. Profiles nest.

        with vramshim.profile() as usage:
            model(batch)
        print(usage.peak_bytes, usage.growth_bytes, usage.sites)

    A decorated function has its latest call's figures in `function.profile`.
    """
    if function is not None and not callable(function):
        raise TypeError(f"profile takes a function or device=N, not {type(function).__name__}")
    if device is not None and not isinstance(device, int):
        raise TypeError(f"device is a GPU's index, such as 0, not {device!r}")
    return Profile(device) if function is None else Profile(device)(function)

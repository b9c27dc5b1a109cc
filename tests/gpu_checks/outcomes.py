"""How a check says what it found."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

MIB = 1 << 20
Value = TypeVar("Value")


class Failed(Exception):
    """The message says what differs."""


class Skipped(Exception):
    """The message says what this machine lacks."""


class OutOfTime(Exception):
    """The time for the whole run is spent."""


@dataclass(frozen=True)
class Outcome:
    name: str
    status: str  # "passed", "failed", "skipped" or "not run".
    detail: str


def attempt(name: str, verify: Callable[..., str], *arguments: Any) -> Outcome:
    """Calls `verify`, which returns what it confirmed or raises one of the above."""
    try:
        return Outcome(name, "passed", verify(*arguments))
    except Skipped as reason:
        return Outcome(name, "skipped", str(reason))
    except Failed as reason:
        return Outcome(name, "failed", str(reason))
    except OutOfTime:
        return Outcome(name, "not run", "the time was up")
    except Exception:  # One broken check must not cost the others their time on the GPU.
        return Outcome(name, "failed", traceback.format_exc())


def once(make: Callable[[], Value]) -> Callable[[], Value]:
    """For a job that several outcomes rest on. If it fails, it fails each of them."""
    made: list[Value | Exception] = []

    def get() -> Value:
        if not made:
            try:
                made.append(make())
            except Exception as error:
                made.append(error)
        if isinstance(made[0], Exception):
            raise made[0]
        return made[0]

    return get


def mebibytes(size: float) -> str:
    return f"{size / MIB:,.1f} MiB"


def expect(holds: Any, otherwise: str) -> None:
    if not holds:
        raise Failed(otherwise)


def expect_equal(what: str, ours: Any, theirs: Any) -> None:
    expect(ours == theirs, f"{what}: vramshim has {ours!r}, but it should be {theirs!r}")


def expect_near(what: str, ours: int | None, theirs: int, tolerance: float) -> None:
    expect(
        ours is not None and abs(ours - theirs) <= tolerance,
        f"{what}: vramshim has {ours}, but it should be within {tolerance:.0f} of {theirs}",
    )

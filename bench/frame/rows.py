"""Results, and how they are written."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Judgement:
    target: str
    figure: str
    met: bool


@dataclass(frozen=True)
class Row:
    measure: str
    ours: str
    peer: str = ""
    judgement: Judgement | None = None  # None for a figure that has no target.
    note: str = ""  # Such as the twin's difference, or instruction counts.

    def markdown(self) -> str:
        target, result = "", ""
        if judged := self.judgement:
            target, result = judged.target, f"{judged.figure}, {'met' if judged.met else 'MISSED'}"
        return f"| {' | '.join((self.measure, self.ours, self.peer, target, result, self.note))} |"


HEADER = "| Measure | vramshim | Peer | Target | Result | Note |\n|---|---|---|---|---|---|"


def at_most(figure: float, limit: float, unit: str = "x") -> Judgement:
    return Judgement(f"at most {limit:.3g}{unit}", f"{figure:.3g}{unit}", figure <= limit)


def at_least(figure: float, limit: float, unit: str = "x") -> Judgement:
    return Judgement(f"at least {limit:.3g}{unit}", f"{figure:.3g}{unit}", figure >= limit)


def duration(seconds: float) -> str:
    for unit, scale in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if abs(seconds) >= scale:
            return f"{seconds / scale:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


def size(count: float) -> str:
    return f"{count / 2**20:,.1f} MiB"

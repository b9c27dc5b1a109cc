"""What all benchmarks share."""

from bench.frame.rows import Row, at_least, at_most, duration, size
from bench.frame.running import Bench, Usage, instructions, run

__all__ = [
    "Bench",
    "Row",
    "Usage",
    "at_least",
    "at_most",
    "duration",
    "instructions",
    "run",
    "size",
]

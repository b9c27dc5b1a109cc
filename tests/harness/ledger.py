"""The simulator's own account of memory: the ground truth for what vramshim reports."""

from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path


@dataclass(frozen=True)
class Entry:
    pid: int
    operation: str  # The driver call, without its version suffix.
    outcome: str  # "taken", "returned" or "refused".
    account: str  # "device", "context" or "host".
    device: int  # As NVML numbers it, whatever CUDA_VISIBLE_DEVICES says; -1 for the host.
    address: int  # A pointer, or the handle of a context, a pool or cuMemCreate's memory.
    size: int

    @property
    def change(self) -> int:
        return {"taken": self.size, "returned": -self.size, "refused": 0}[self.outcome]


@dataclass(frozen=True)
class Ledger:
    """Entries in order. A process's end writes none, so totals are what it held when it ended."""

    entries: tuple[Entry, ...]

    @classmethod
    def read(cls, path: Path) -> "Ledger":
        rows = [line.split("\t") for line in path.read_text().splitlines()] if path.exists() else []
        return cls(
            tuple(
                Entry(int(pid), operation, outcome, account, int(device), int(address), int(size))
                for pid, operation, outcome, account, device, address, size in rows
            )
        )

    def of(self, *, pid: int | None = None, device: int | None = None) -> "Ledger":
        """The part that concerns one process, one device or both."""
        return Ledger(
            tuple(e for e in self.entries if pid in (None, e.pid) and device in (None, e.device))
        )

    @property
    def pids(self) -> list[int]:
        return list(dict.fromkeys(entry.pid for entry in self.entries))

    @property
    def refusals(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.outcome == "refused"]

    @property
    def device_bytes(self) -> int:
        """Device memory held, without the charge for contexts."""
        return sum(self._changes("device"))

    @property
    def peak_device_bytes(self) -> int:
        return max(accumulate(self._changes("device"), initial=0))

    @property
    def context_bytes(self) -> int:
        return sum(self._changes("context"))

    @property
    def host_bytes(self) -> int:
        return sum(self._changes("host"))

    def _changes(self, account: str) -> list[int]:
        return [entry.change for entry in self.entries if entry.account == account]

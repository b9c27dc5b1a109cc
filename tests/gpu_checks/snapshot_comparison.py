"""Compares an exported snapshot with PyTorch's own. Raises Failed at the first difference."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from gpu_checks.outcomes import Failed, expect_equal

Snapshot = dict[str, Any]

_ENTRY_KEYS = ("action", "addr", "size", "stream", "device_free", "pool_id")
_SEGMENT_KEYS = (
    *("device", "address", "total_size", "allocated_size", "active_size", "requested_size"),
    *("stream", "segment_type", "is_expandable"),
)


def _pairs(what: str, ours: Sequence[Any], theirs: Sequence[Any]) -> Any:
    for index, (our, their) in enumerate(zip_longest(ours, theirs)):
        if our is None or their is None:
            expect_equal(f"the number of {what}", len(ours), len(theirs))
        yield f"{what}[{index}]", our, their


def _compare_keys(what: str, ours: Any, theirs: Any, keys: Sequence[str]) -> None:
    """Older versions of PyTorch lack some of the keys."""
    keys = [key for key in keys if key in theirs]
    expect_equal(what, {key: ours.get(key) for key in keys}, {key: theirs[key] for key in keys})


def _frames(holder: Any) -> list[tuple[str, int, str]]:
    return [(frame["filename"], frame["line"], frame["name"]) for frame in holder["frames"]]


def _compare_frames(what: str, ours: Any, theirs: Any) -> bool:
    """In backward PyTorch has no frames, where we have the node and those who asked for it."""
    if theirs.get("frames"):
        expect_equal(f"the frames of {what}", _frames(ours), _frames(theirs))
    return bool(theirs.get("frames"))


def compare_traces(ours: Snapshot, theirs: Snapshot) -> tuple[int, int]:
    """Returns how many entries, and how many stacks, were compared."""
    entries = stacks = 0
    for device, (our_trace, their_trace) in enumerate(
        zip_longest(ours["device_traces"], theirs["device_traces"], fillvalue=[])
    ):
        for what, our, their in _pairs(f"device {device}'s entries", our_trace, their_trace):
            _compare_keys(what, our, their, _ENTRY_KEYS)
            entries += 1
            if their["action"] == "alloc":
                if not our["frames"]:
                    raise Failed(f"{what} is an allocation with no stack")
                stacks += _compare_frames(what, our, their)
    return entries, stacks


def compare_segments(ours: Snapshot, theirs: Snapshot, *, with_pools: bool) -> int:
    """Returns how many blocks were compared."""

    def in_order(snapshot: Snapshot) -> list[Any]:
        return sorted(snapshot["segments"], key=lambda each: (each["device"], each["address"]))

    keys = (*_SEGMENT_KEYS, "segment_pool_id") if with_pools else _SEGMENT_KEYS
    blocks = 0
    for segment, our_segment, their_segment in _pairs("segments", in_order(ours), in_order(theirs)):
        _compare_keys(segment, our_segment, their_segment, keys)
        for what, our, their in _pairs(
            f"{segment}'s blocks", our_segment["blocks"], their_segment["blocks"]
        ):
            _compare_keys(what, our, their, ("address", "size", "state"))
            blocks += 1
            if their["state"] != "inactive":  # A free block keeps some earlier request.
                _compare_keys(what, our, their, ("requested_size",))
                _compare_frames(what, our, their)
    return blocks

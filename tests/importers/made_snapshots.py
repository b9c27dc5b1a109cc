"""Builds the parts of small PyTorch snapshots."""

from harness import MIB

BASE = 0x7F00_0000_0000
START_US = 1_750_000_000_000_000


def frames(line, file="/job/train.py"):
    return [{"filename": file, "name": "train", "line": line}]


def entry(action, offset, size, at=0, **more):
    place = {"device_free": offset} if action == "oom" else {"addr": BASE + offset}
    return {"action": action, **place, "size": size, "stream": 0, "time_us": START_US + at, **more}


def free(offset, size, at=0):
    return [entry(action, offset, size, at) for action in ("free_requested", "free_completed")]


def block(size, state="active_allocated", **more):
    return {"size": size, "requested_size": size, "state": state, "frames": [], **more}


def segment(offset, *blocks, **more):
    size = sum(each["size"] for each in blocks)
    kind = "small" if size == 2 * MIB else "large"
    fields = {"device": 0, "address": BASE + offset, "total_size": size, "stream": 0}
    return {**fields, "segment_type": kind, "blocks": list(blocks), **more}


def snapshot(segments, *traces, **more):
    return {"segments": segments, "device_traces": list(traces), **more}


def one_block(size=12 * MIB):
    trace = [entry("segment_alloc", 0, size), entry("alloc", 0, size, frames=frames(7))]
    return snapshot([segment(0, block(size, frames=frames(7)))], trace)

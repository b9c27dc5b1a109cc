"""Small files as Stormlog, vramwatch and nvidia-smi write them, with known figures."""

import csv
import io
import json
import subprocess

from harness import GIB, MIB
from harness.paths import REPORT, built

START_NS = 1_750_000_000_000_000_001  # More digits than a double keeps.


def event(second, kind, allocated, *, rank=1, session="one", **metadata):
    reserved = allocated and allocated + 100 * MIB
    return {
        "schema_version": 3,
        "session_id": session,
        "timestamp_ns": START_NS + second * 10**9,
        "event_type": kind,
        "collector": "stormlog.cuda_tracker",
        "sampling_interval_ms": 1000,
        "pid": 70 + rank,
        "host": "node1",
        "job_id": "job7",
        "rank": rank,
        "local_rank": rank,
        "world_size": 2,
        "device_id": rank,
        "allocator_allocated_bytes": allocated,
        "allocator_reserved_bytes": reserved,
        "allocator_active_bytes": None,
        "allocator_inactive_bytes": None,
        "allocator_change_bytes": 0,
        "device_used_bytes": reserved,
        "device_free_bytes": 8 * GIB - reserved,
        "device_total_bytes": 8 * GIB,
        "context": 'A {brace, a "quote"\nand a line',
        "metadata": {"telemetry_partial": False, "collector_last_error": None, **metadata},
    }


PHASE = 'it\'s "größer" 🚀'


def tracked(**identity):
    """Two steps with a peak of 3 GiB, and an OOM at 2 GiB in the third."""
    events = [event(0, "start", 0, **identity)]
    for step, size in enumerate([GIB, 3 * GIB, 2 * GIB]):
        scope = {"name": PHASE, "path": [PHASE], "thread_id": 5, "attributes": {"step": step}}
        stale = events[-1]["allocator_allocated_bytes"]
        events.append(event(3 * step + 1, "phase_enter", stale, phase_scope=scope, **identity))
        events.append(event(3 * step + 2, "sample", size, **identity))
        events.append(event(3 * step + 3, "phase_exit", size, phase_scope=scope, **identity))
    return [*events, event(10, "error", 2 * GIB, oom_reason="torch.OutOfMemoryError", **identity)]


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **dialect).writerows(rows)
    return text.getvalue()


def rows_of(records):
    return [list(records[0]), *(list(record.values()) for record in records)]


def lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def watched():
    """Three steps, whose polls peak at 3,000 MB while the allocator's own peak is 3,500."""
    rows = [{"__meta__": True, "gpu_name": "Test GPU", "total_vram_mb": 8000, "hostname": "node1"}]
    for step, loss in enumerate([0.5, float("nan"), 0.25]):
        for phase, size in [
            ("forward_start", 500),
            ("forward", 1000 * step + 1000),
            ("step", 500.25),
        ]:
            row = {"step": step, "epoch": 4, "phase": phase, "loss": loss, "ts": 1.75e9 + len(rows)}
            row |= {"allocated_mb": size, "reserved_mb": 4000, "peak_mb": 1000 * step + 1500}
            rows.append(row | {"params_mb": 7777, "free_mb": 4000, "total_vram_mb": 8000})
    return rows


def queried():
    """Two GPUs, three times. Their peaks are 20,137 and 1,094 MiB."""
    rows = [["timestamp", "index", "name", "memory.total [MiB]", "memory.used [MiB]"]]
    for second, sizes in enumerate([(2, 1), (20137, 1094), (1500, 1001)]):
        for index, size in enumerate(sizes):
            time = f"2025/06/13 13:27:5{second}.00{index}"
            rows.append([time, index, "Test GPU", "32768 MiB", f"{size} MiB"])
    return rows


def save(machine, content, name="input"):
    path = machine.folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def process_of(machine, *arguments):
    (process,) = machine.report_json(*arguments)["processes"]
    return process


def caveats(process):
    return " ".join(caveat["text"] for caveat in process["caveats"])


def refusal(*arguments):
    result = subprocess.run([built(REPORT), *arguments], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (1, "")
    return result.stderr

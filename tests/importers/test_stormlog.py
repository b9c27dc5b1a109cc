"""Stormlog's files, sinks and bundles."""

import gzip
import json
import os
import socket
import time

import pytest
from made_telemetry import (
    PHASE,
    START_NS,
    caveats,
    event,
    lines,
    process_of,
    refusal,
    rows_of,
    save,
    table,
    tracked,
)

from harness import GIB, MIB
from harness.paths import ROOT

REAL = ROOT.parent / "shared" / "data" / "stormlog"
needs_real = pytest.mark.skipif(not REAL.is_dir(), reason=f"{REAL} is missing")


def manifest(status, **changes):
    first = event(0, "start", 0)
    names = ("session_id", "pid", "host", "job_id", "rank", "local_rank", "world_size")
    session = {name: first[name] for name in names} | {"status": status} | changes
    sink = {"format": "stormlog.append_only_telemetry_sink", "sessions": [session], "segments": []}
    return json.dumps(sink)


def legacy(record):
    return {
        "timestamp": record["timestamp_ns"] / 1e9,
        "memory_allocated": record["allocator_allocated_bytes"],
        "memory_reserved": record["allocator_reserved_bytes"],
        "device_total": record["device_total_bytes"],
    } | {name: record[name] for name in ("event_type", "device_id", "rank", "metadata")}


CONTAINERS = {
    "indented": lambda events: json.dumps(events, indent=2),
    "compact": lambda events: json.dumps(events, separators=(",", ":")),
    "sorted": lambda events: json.dumps(events, sort_keys=True),
    "wrapped": lambda events: json.dumps({"note": [{}], "events": events, "more": 1}, indent=1),
    "lines": lines,
    "csv": lambda events: table(rows_of(events)),
    "gzip": lambda events: gzip.compress(json.dumps(events).encode()),
    "legacy": lambda events: json.dumps([legacy(each) for each in events]),
    "shuffled keys": lambda events: lines(
        dict(reversed(each.items())) if i % 2 else each for i, each in enumerate(events)
    ),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_same_run(machine, container):
    path = save(machine, CONTAINERS[container](tracked()))
    report = machine.report_json(path)
    (process,) = report["processes"]
    (device,), (oom,) = process["devices"], process["ooms"]
    assert (process["rank"], process["steps"], device["index"]) == (1, 2, 1)
    assert (device["peak_allocated_bytes"], device["allocated_bytes"]) == (3 * GIB, 2 * GIB)
    assert (device["peak_reserved_bytes"], device["total_bytes"]) == (3 * GIB + 100 * MIB, 8 * GIB)
    # Its "device used" is a copy of the reserve, and it does not know the failed request.
    assert (device["peak_sampled_bytes"], device["driver_bytes"]) == (None, None)
    assert (oom["requested_bytes"], oom["allocated_bytes"]) == (None, 2 * GIB)
    assert report["verdict"]["cause"] != "oversized_request"
    assert "EiB" not in machine.report(path, "--full")
    history = machine.report("history", path)
    assert PHASE in history
    assert "allocated=3.00GiB" in history


def test_records_that_straddle_the_read_buffer_are_all_read(machine):
    events = [event(second, "sample", second * MIB) for second in range(1, 2001)]
    for container in ("indented", "lines", "csv"):
        for encoding in ("utf-8", "utf-16"):
            process = process_of(
                machine, save(machine, CONTAINERS[container](events).encode(encoding))
            )
            assert (process["events"], process["devices"][0]["allocated_bytes"]) == (
                2000,
                2000 * MIB,
            )


def test_a_collector_with_no_allocator_gives_device_samples(machine):
    record = event(0, "sample", GIB) | {"schema_version": 4, "device_used_bytes": 5 * GIB}
    record |= {"allocator_allocated_bytes": None, "allocator_reserved_bytes": None}
    (device,) = process_of(machine, save(machine, json.dumps(record, indent=2)))["devices"]
    assert (device["peak_sampled_bytes"], device["peak_allocated_bytes"]) == (5 * GIB, None)


TIMELINE = {"peak_memory": 20.5, "average_memory": 15, "timestamps": [1.75e9, 1.75e9 + 1]}
SNAPSHOTS = [
    {"timestamp": 1.75e9, "operation": "a", "allocated_memory": 41 * MIB // 2, "device_id": 0}
]


@pytest.mark.parametrize(
    "content",
    [
        json.dumps({"memory_usage": [10, 20.5], **TIMELINE}),
        json.dumps({"memory_usage": [10, 20.5], **TIMELINE, "events": []}),
        json.dumps({"memory_usage": [10 * MIB, 41 * MIB // 2], **TIMELINE}),
        json.dumps([{"timestamp": 1.75e9, "type": "sample", "memory_mb": 20.5}]),
        json.dumps({"metadata": {}, "results": [], "snapshots": SNAPSHOTS}),
        table(rows_of(SNAPSHOTS)),
    ],
    ids=["tensorflow", "no events", "jax", "tensorflow events", "monitor", "monitor csv"],
)
def test_the_other_commands_output(machine, content):
    (device,) = process_of(machine, save(machine, content))["devices"]
    assert (device["peak_allocated_bytes"], device["reserved_bytes"]) == (41 * MIB // 2, None)


def test_a_sink_is_read_past_a_broken_line_and_up_to_a_cut(machine):
    events = tracked()
    save(machine, manifest("interrupted"), "sink/manifest.json")
    broken = lines(events[:1])[:50] + "\n"
    save(machine, lines(events[:3]) + broken + lines(events[3:5]), "sink/segment-000001.jsonl")
    segment = save(machine, lines(events[5:])[:-30], "sink/segment-000002.jsonl")
    process = process_of(machine, segment.parent)
    assert (process["ending"], process["ooms"]) == ("killed", [])
    assert process["devices"][0]["peak_allocated_bytes"] == 3 * GIB
    assert "record 4 is not JSON" in caveats(process)
    assert "ends in the middle of a record" in caveats(process)
    assert "never overwritten" in refusal(segment.parent, "-o", segment)
    assert "Name the folder" in refusal(segment.parent / "manifest.json")


@pytest.mark.parametrize(
    ("pid", "age", "ending"),
    [(os.getpid(), -600, "running"), (2**22 + 1, -600, "killed"), (os.getpid(), 600, "killed")],
    ids=["alive", "gone", "silent"],
)
def test_a_sink_that_says_running_may_be_dead(machine, pid, age, ending):
    start = time.time_ns() - age * 10**9
    content = manifest("running", host=socket.gethostname(), pid=pid, started_at_ns=start)
    path = save(machine, content, "sink/manifest.json")
    assert process_of(machine, path.parent)["ending"] == ending


def test_files_of_one_run_become_one_process(machine):
    events = tracked()
    save(machine, json.dumps(events[2:]), "run/last.json")
    save(machine, table(rows_of(events[:5])), "run/first.csv")
    save(machine, json.dumps(tracked(rank=0, session="two")), "run/other.json")
    report = machine.report_json(machine.folder / "run")
    assert (report["job"]["id"], report["job"]["present_ranks"]) == ("job7", [0, 1])
    whole, joined = report["processes"]
    assert (joined["events"], joined["steps"]) == (whole["events"], 2)


def test_a_track_file_that_lost_its_start_says_so(machine):
    events = [event(0, "start", 0)] + [event(second, "sample", MIB) for second in range(1, 10_001)]

    def is_flagged(*paths):
        (process,) = machine.report_json(*paths)["processes"]
        return any("kept only its latest" in each["text"] for each in process["caveats"])

    whole, full, short = (machine.folder / f"{name}.json" for name in ("whole", "full", "short"))
    for path, kept in ((whole, events), (full, events[1:]), (short, events[2:])):
        path.write_text(lines(kept))
    assert is_flagged(full)
    assert not is_flagged(whole)
    assert not is_flagged(short)
    assert not is_flagged(full, whole)


def test_ranks_does_not_vouch_that_another_tool_lost_nothing(machine):
    (record,) = (
        line
        for line in machine.report("ranks", save(machine, lines(tracked()))).splitlines()
        if line.startswith("Record")
    )
    assert "events" in record
    assert "none lost" not in record


def test_a_diagnose_bundle_adds_the_allocators_own_peak(machine):
    session = {"session_id": "d", "pid": 9, "ended_at_ns": START_NS + 5 * 10**9}
    files = {
        "manifest": {"command_line": "x", "risk_detected": True, "files": [], "session": session},
        "telemetry_timeline": {"timestamps": [1.75e9], "allocated": [1e9], "reserved": [2e9]},
        "diagnostic_summary": {"backend": "cuda", "allocated_bytes": 5, "reserved_bytes": 6}
        | {"peak_bytes": 3 * GIB, "total_bytes": 8 * GIB, "num_ooms": 2},
    }
    for name, content in files.items():
        path = save(machine, json.dumps(content), f"bundle/{name}.json")
    process = process_of(machine, path.parent)
    (device,) = process["devices"]
    assert (device["peak_allocated_bytes"], device["allocated_bytes"]) == (3 * GIB, 5)
    assert "count of OOMs was 2" in caveats(process)


def test_tensorflows_diagnose_bundle_has_a_device_and_a_peak_but_no_reserve(machine):
    session = {"pid": 9, "ended_at_ns": START_NS + 5 * 10**9, "source": "tfmemprof diagnose"}
    command = "tfmemprof diagnose --device /GPU:1 --output bundle"
    files = {
        "manifest": {"command_line": command, "risk_detected": 0, "files": [], "session": session},
        "telemetry_timeline": {"timestamps": [1.75e9], "allocated": [1e9], "reserved": [1e9]},
        "diagnostic_summary": {"backend": "cuda", "allocated_bytes": 5, "reserved_bytes": 5}
        | {"peak_bytes": 3 * GIB, "total_bytes": 0},
    }
    for name, content in files.items():
        path = save(machine, json.dumps(content), f"bundle/{name}.json")
    (device,) = process_of(machine, path.parent)["devices"]
    assert (device["index"], device["peak_allocated_bytes"]) == (1, 3 * GIB)
    assert device["peak_reserved_bytes"] is None


def test_a_bare_timeline_says_what_it_lacks(machine):
    content = {"memory_usage": [10, 12], **TIMELINE, "history_dropped_samples": 70}
    said = caveats(process_of(machine, save(machine, json.dumps(content))))
    assert "names no device" in said
    assert "dropped its first 70 samples. It gives the peak of the whole run as 20.5 MiB" in said


GOOD = event(0, "sample", GIB)
DEEP_PHASE = event(1, "phase_enter", GIB, phase_scope={"path": ["a"] * 65})


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: lines([GOOD | {"schema_version": 5}]), "version 5"),
        (
            lambda: lines([GOOD, GOOD | {"allocator_allocated_bytes": -1}]),
            'record 2, "-1" as alloc',
        ),
        (lambda: table(rows_of([GOOD | {"timestamp_ns": "1.75E+18"}])), "with all its digits"),
        (lambda: table([*rows_of([GOOD]), [1, 2], [3]]), "line 4, 2 cells where the header has 23"),
        (lambda: json.dumps([GOOD, GOOD]).replace('"pid":', '"pid"'), "record 1, broken JSON"),
        (lambda: json.dumps([GOOD])[:-9], "no whole event"),
        (lambda: lines([GOOD]) + '{"a":' + "[" * 100_000, "deeper than the limit of 64"),
        (lambda: lines([GOOD]) + '{"a":"' + "x" * 65 * MIB, "limit of 64 MiB"),
        (lambda: lines([GOOD, DEEP_PHASE]), "limit of 64 deep"),
        (lambda: lines(GOOD | {"pid": pid} for pid in range(4097)), "limit of 4096 sessions"),
        (lambda: table(rows_of([GOOD])) + "1," * 2000 + "\n", "limit of 1024 cells"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(machine, make, message):
    path = save(machine, make())
    complaint = refusal(path)
    assert str(path) in complaint
    assert message in complaint


@needs_real
@pytest.mark.parametrize("name", ["rank1.json", "rank1.csv", "rank1/telemetry_sink"])
def test_real_files_of_the_cuda_tracker(machine, name):
    events = json.loads((REAL / "v3_mockcuda" / "rank1.json").read_text())
    process = process_of(machine, REAL / "v3_mockcuda" / name)
    assert (process["rank"], process["ending"], len(process["ooms"])) == (1, "exited", 1)
    for figure in ("allocated", "reserved"):
        peak = max(each[f"allocator_{figure}_bytes"] for each in events)
        assert process["devices"][0][f"peak_{figure}_bytes"] == peak


@needs_real
@pytest.mark.parametrize("name", [".", "oom_dumps"])
def test_a_real_oom_bundle_gives_the_size_of_the_request(machine, name):
    (oom,) = process_of(machine, REAL / "v3_mockcuda" / name, "--rank", "1")["ooms"]
    assert oom["requested_bytes"] == int(3.7 * GIB)


@needs_real
@pytest.mark.parametrize(
    ("name", "endings"),
    [
        ("v2_cpu", ["exited", "exited"]),
        ("v3_cpu/csv_named_json.json", ["exited"]),
        ("v3_cpu/sink_shared_by_two_ranks", ["exited", "exited"]),
        ("killed/sigkill_running", ["killed"]),
        ("killed/sigkill_before_first_flush", ["killed"]),
        ("killed/sigkill_then_reused", ["killed", "exited"]),
        ("killed/sigkill_with_phases", ["killed"]),
        ("diagnose_cpu", ["unknown"]),
    ],
)
def test_real_files_of_the_cpu_tracker_have_no_gpu(machine, name, endings):
    processes = machine.report_json(REAL / name)["processes"]
    assert [process["ending"] for process in processes] == endings
    assert all(process["devices"] == [] for process in processes)


@needs_real
@pytest.mark.parametrize(
    "name", ["v3_cpu/analyze_rank0.json", "v3_mockcuda/analyze_cross_rank.json"]
)
def test_real_reports_are_not_taken_for_telemetry(name):
    assert "is not a vramshim recording" in refusal(REAL / name)

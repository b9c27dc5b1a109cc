"""A bundle of other tools' files reads as those files did."""

import gzip
import json
import pickle
import tarfile

import pytest
from made_snapshots import one_block
from made_telemetry import lines, process_of, queried, refusal, save, table, tracked

from harness import GIB, MIB

SINK = json.dumps({"format": "stormlog.append_only_telemetry_sink", "sessions": []})


def ranks_in_folders(machine):
    for rank in range(2):
        save(machine, pickle.dumps(one_block((12 + 2 * rank) * MIB)), f"run/rank{rank}/same")


def counted_files(machine):
    for rank in range(2):
        content = gzip.compress(pickle.dumps(one_block((12 + 2 * rank) * MIB)))
        save(machine, content, f"run/{'long' * 30}_{rank}.gz")


def shared_sink(machine):
    save(machine, SINK, "run/manifest.json")
    save(machine, lines(tracked(rank=0) + tracked(rank=1)), "run/segment-000001.jsonl")
    save(machine, "private", "run/notes.txt")


def sink_and_oom_bundle(machine):
    events = tracked()
    save(machine, SINK, "run/sink/manifest.json")
    save(machine, lines(events), "run/sink/segment-000001.jsonl")
    manifest = {"bundle_name": "oom", "reason": "oom", "files": [], "session": events[0]}
    save(machine, json.dumps(manifest), "run/oom/manifest.json")
    save(machine, json.dumps(events[-2:]), "run/oom/events.json")
    save(machine, '{"exception_message": "Tried to allocate 7.00 GiB"}', "run/oom/metadata.json")


def figures(report):
    keys = ("pid", "rank", "events", "steps", "devices", "ooms")
    return report["job"], [[process[key] for key in keys] for process in report["processes"]]


def bundle(machine, *words):
    risk = any(process["ooms"] for process in machine.report_json(*words)["processes"])
    machine.report("diagnose", *words, "-o", "bundle", status=2 if risk else 0)
    with tarfile.open(machine.folder / "bundle") as archive:
        return {each.name.split("/", 1)[1]: archive.extractfile(each).read() for each in archive}


@pytest.mark.parametrize(
    "make", [ranks_in_folders, counted_files, shared_sink, sink_and_oom_bundle]
)
def test_a_job_keeps_its_name_ranks_and_figures(machine, make):
    make(machine)
    files = bundle(machine, "run")
    expected = figures(machine.report_json("run"))
    assert figures(machine.report_json("bundle")) == expected
    assert figures(json.loads(files["summary.json"])) == expected
    assert b"private" not in files.values()
    machine.report("diagnose", "bundle", "-o", "again", status=2 if "sink" in make.__name__ else 0)
    assert figures(machine.report_json("again")) == expected


@pytest.mark.parametrize("make", [ranks_in_folders, counted_files, shared_sink])
def test_one_rank_stays_that_rank(machine, make):
    make(machine)
    bundle(machine, "run", "--rank", "1")
    process = process_of(machine, "bundle")
    assert process["rank"] == 1
    assert process["devices"] == process_of(machine, "run", "--rank", "1")["devices"]


def test_a_polled_oom_keeps_its_size_and_gets_no_empty_snapshot(machine):
    sink_and_oom_bundle(machine)
    assert not [name for name in bundle(machine, "run") if name.startswith("snapshots/")]
    assert process_of(machine, "bundle")["ooms"][0]["requested_bytes"] == 7 * GIB
    assert "cannot be redacted" in refusal("diagnose", "--redact", machine.folder / "run")


def test_a_log_without_a_header_keeps_its_columns(machine):
    path = save(machine, table([row[1], row[4][:-4]] for row in queried()[1:]))
    bundle(machine, path, "--columns", "index,memory.used")
    devices = process_of(machine, "bundle")["devices"]
    assert [device["peak_sampled_bytes"] for device in devices] == [20137 * MIB, 1094 * MIB]

"""Other tools' parsers read what `export` writes, and find the right figures in it."""

import csv
import gzip
import io
import json
import pickle
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import MIB, Machine, environment
from harness.paths import REPORT, built
from reader.recordings import BASE, Script


@pytest.fixture(scope="module")
def leak(tmp_path_factory):
    """Two made-up ranks, of which rank 1 runs out."""
    machine = Machine(tmp_path_factory.mktemp("leak"), gpu=None)
    machine.report("sample", "--steps", "6", "--ranks", "2")
    return machine


def rows(machine, *options):
    return list(csv.DictReader(io.StringIO(machine.report("export", "-f", "csv", *options))))


def objects(machine, *options):
    return list(map(json.loads, machine.report("export", "-f", "jsonl", *options).splitlines()))


def perfetto(machine, *options):
    """The tracks by rank and name."""
    machine.report("export", "-f", "perfetto", "-o", "trace", *options)
    reader = [environment("perfetto").python, Path(__file__).with_name("read_perfetto.py")]
    tracks = json.loads(subprocess.check_output([*reader, machine.folder / "trace"]))
    assert tracks[0]["name"] == "Job sample-leak-1 (made up)"
    return {
        (int(track["path"][1].split()[1]), track["name"]): track
        for track in tracks
        if len(track["path"]) == 3
    }


def slices(track):
    found, begun = [], []
    times = [event["time"] for event in track["events"]]
    assert times == sorted(times)
    for event in track["events"]:
        if event["type"] == "TYPE_SLICE_BEGIN":
            begun.append(event)
        else:
            begin = begun.pop()
            found.append((begin["name"], begin["time"], event["time"]))
    assert not begun
    return found


def phases(tracks, rank):
    (track,) = [each for key, each in tracks.items() if key[0] == rank and "Phases" in key[1]]
    return slices(track)


def test_perfetto_has_each_ranks_peak_steps_phases_and_oom(leak):
    tracks = perfetto(leak, "--buckets", "20")
    for process in leak.report_json()["processes"]:
        rank = process["rank"]
        counter = tracks[rank, "GPU 0 allocated"]
        assert counter["counter"]["unit"] == "UNIT_SIZE_BYTES"
        values = [int(event["counterValue"]) for event in counter["events"]]
        assert len(values) <= 3 * 20
        assert max(values) == process["devices"][0]["peak_allocated_bytes"]
        assert values[-1] == process["devices"][0]["allocated_bytes"]
        steps = [name for name, _, _ in slices(tracks[rank, "Steps"])]
        assert steps == [f"Step {step + 1}" for step in range(process["steps"])]
        names = [name for name, _, _ in phases(tracks, rank)]
        assert names.count("Optimizer.step#AdamW.step") == process["steps"]

    (mark,) = tracks[1, "OOMs"]["events"]
    details = {each["name"]: each for each in mark["debugAnnotations"]}
    assert int(details["requested_bytes"]["uintValue"]) == process["ooms"][0]["requested_bytes"]
    assert "train_step" in details["stack"]["stringValue"]
    assert (0, "OOMs") not in tracks
    # Rank 0 waits in a collective until it is killed, a few seconds after that OOM.
    name, _, end = phases(tracks, 0)[-1]
    assert name == "ncclAllReduce"
    assert 4e9 < end - mark["time"] < 5e9


@pytest.mark.long
def test_perfettos_own_trace_processor_finds_the_same(leak):
    leak.report("export", "-f", "perfetto", "--buckets", "20", "-o", "trace")
    queries = [
        "select name from stats where value > 0 and severity != 'info'",
        "select name from slice where dur < 0",
        """select max(value) as peak from counter join track on track_id = track.id
           where name = 'GPU 0 allocated' group by track_id order by peak""",
        """select track.name, count(*) as slices from slice join track on track_id = track.id
           where track.name in ('OOMs', 'Steps') group by track.name order by track.name""",
    ]
    ask = [environment("trace-processor").python, Path(__file__).with_name("query_perfetto.py")]
    answers = subprocess.check_output([*ask, leak.folder / "trace", *queries])
    errors, unended, peaks, counts = json.loads(answers)
    processes = leak.report_json()["processes"]
    assert (errors, unended) == ([], [])
    assert peaks == sorted([each["devices"][0]["peak_allocated_bytes"]] for each in processes)
    assert counts == [["OOMs", 1], ["Steps", sum(each["steps"] for each in processes)]]


def test_a_perfetto_window_cuts_the_phases_at_its_edges(leak):
    tracks = perfetto(leak, "--from", "14.8", "--to", "14.9")
    ((name, begin, end),) = phases(tracks, 0)
    assert (name, end - begin) == ("backward", 100_000_000)
    times = [event["time"] for track in tracks.values() for event in track["events"]]
    assert (min(times), max(times)) == (begin, end)


def test_a_snapshots_window_ends_with_the_state_at_that_time(leak):
    leak.report("export", "-f", "torch-snapshot", "--from", "16", "--to", "16.5", "-o", "window")
    snapshot = pickle.loads((leak.folder / "window").read_bytes())
    times = [entry["time_us"] for entry in snapshot["device_traces"][0]]
    assert 400_000 < times[-1] - times[0] <= 500_000
    (device,) = leak.report_json("top", "--at", "16.5")["devices"]
    assert sum(each["allocated_size"] for each in snapshot["segments"]) == device["allocated_bytes"]


def test_a_snapshot_keeps_steps_and_phases(leak):
    def figures(*words):
        (process,) = leak.report_json(*words)["processes"]
        scopes = leak.report("history", "--json", "--kind", "scope_exit", *words)
        return process["steps"], scopes.count("Optimizer.step#")

    leak.report("export", "-f", "torch-snapshot", "--rank", "1", "-o", "whole")
    assert figures("whole") == figures("--rank", "1") > (2, 2)


def categories_at_peak(machine):
    (device,) = machine.report_json("top", "--by", "category", "--rank", "0")["devices"]
    return {group["name"]: group["bytes"] for group in device["groups"]}


def test_a_snapshot_has_categories_if_asked(leak):
    options = ["--rank", "0", "--at", "peak", "--categories", "-o", "coloured"]
    leak.report("export", "-f", "torch-snapshot", *options)
    snapshot = pickle.loads((leak.folder / "coloured").read_bytes())
    latest = {each["addr"]: each for each in snapshot["device_traces"][0] if "category" in each}
    sums = Counter()
    for segment in snapshot["segments"]:
        for block in segment["blocks"]:
            if block["state"] == "active_allocated":
                sums[latest[block["address"]]["category"]] += block["size"]
    assert sums == categories_at_peak(leak)


@pytest.mark.parametrize("window", [[], ["--from", "14", "--to", "15"]])
def test_the_timelines_categories_add_up_to_each_buckets_highest(leak, window):
    options = ["--table", "timeline", "--buckets", "300", "--rank", "0", "--categories"]
    timeline = objects(leak, *options, *window)
    names = list(timeline[0])[list(timeline[0]).index("coarse") + 1 :]
    known = [row for row in timeline if row["allocated_max_bytes"] is not None]
    assert len(known) > 100
    for row in known:
        assert sum(row[name] for name in names) == row["allocated_max_bytes"]
    if not window:
        top = max(known, key=lambda row: row["allocated_max_bytes"])
        held = {name.removesuffix("_bytes"): top[name] for name in names if top[name]}
        assert held == categories_at_peak(leak)


def test_a_vram_file_has_the_phases_and_the_breakdown(leak):
    text = leak.report("export", "-f", "vram", "--rank", "0")
    _, *written = map(json.loads, text.splitlines())
    phases = [row["phase"] for row in written if row["step"] == 2 and row["phase"] != "sample"]
    edges = [name + end for name in ("forward", "backward", "optimizer") for end in ("_start", "")]
    assert phases == [*edges, "step"]
    top = max(written, key=lambda row: row["allocated_mb"])
    held = categories_at_peak(leak)
    assert [top[f"{name}_mb"] for name in ("params", "activations", "optimizer")] == [
        held[name] / 1e6 for name in ("parameter", "activation", "optimizer_state")
    ]


def test_folded_stacks_add_up_to_the_moment(machine):
    Script().train("a;b.py", "line\x1bone").record(machine.recordings)
    assert machine.report("export", "-f", "folded").splitlines() == [
        rf"GPU 0;line\x1bone (a,b.py:2) {30 * MIB}",
        rf"GPU 0;line\x1bone (a,b.py:3) {40 * MIB}",
    ]
    driver = machine.report("export", "-f", "folded", "--at", "end", "--layer", "driver")
    assert driver.endswith(f":1) {100 * MIB}\n")


def test_pprof_is_gzip_and_says_what_it_shows(leak):
    leak.report("export", "-f", "pprof", "--at", "oom", "-o", "heap")
    profile = gzip.decompress((leak.folder / "heap").read_bytes())
    for text in (b"inuse_space", b"compute_loss", b"at OOM 1", b"optimizer_state", b"Made up by"):
        assert text in profile


@pytest.mark.long
def test_pprof_itself_finds_the_same_holders(leak):
    leak.report("export", "-f", "pprof", "--at", "oom", "-o", "heap")
    (pprof,) = environment("pprof").python.parents[1].glob("go/pkg/tool/*/pprof")
    top = subprocess.check_output(
        [pprof, "-top", "-lines", "-unit=B", "-symbolize=none", leak.folder / "heap"], text=True
    )
    (device,) = leak.report_json("top", "--at", "oom")["devices"]
    assert f"of {device['allocated_bytes']}B total" in top
    leaked = device["holders"][0]["bytes"]
    assert re.search(rf"^ *{leaked}B .* compute_loss /sample/train.py:88$", top, re.MULTILINE)


def test_the_event_table_is_the_history(leak):
    options = ["--step", "2", "--kind", "alloc,step"]
    history = leak.report_json("history", *options)["events"]
    exported = objects(leak, *options)
    kinds = [(event.pop("category", ""), event.pop("phase", "")) for event in exported]
    assert exported == history
    assert {("activation", "forward"), ("gradient", "backward"), ("", "")} <= set(kinds)
    table = rows(leak, *options)
    assert len(table) == len(history) > 500
    assert [(row["category"], row["phase"]) for row in table] == kinds
    for row, event in zip(table[:-1], history, strict=False):
        assert (int(row["address"], 16), float(row["seconds"])) == (
            event["address"],
            event["seconds"],
        )
        assert (int(row["size_bytes"]), int(row["line"])) == (
            event["size_bytes"],
            event["site"]["line"],
        )
    assert (table[-1]["kind"], table[-1]["size_bytes"]) == ("step_end", "")


def test_a_spreadsheet_runs_nothing_in_a_csv(machine):
    names = {
        "=1+1": "'=1+1",
        "+1": "'+1",
        "-1": "'-1",
        "@SUM(A1)": "'@SUM(A1)",
        " =1": "' =1",
        "a;=1": "a;'=1",
        "\r=1": r"\x0d=1",
        'a,"b"-c': 'a,"b"-c',
    }
    script = Script()
    for index, name in enumerate(names):
        script.at("train.py", 1, name).do("alloc", BASE + index * MIB, MIB)
    script.record(machine.recordings)
    assert [row["function"] for row in rows(machine)] == list(names.values())
    assert [event["site"]["function"] for event in objects(machine)] == list(names)


def test_the_step_table_shows_the_leak(leak):
    steps = objects(leak, "--table", "steps", "--rank", "1")
    process = leak.report_json()["processes"][1]
    whole = [row for row in steps if row["complete"]]
    assert [row["step"] for row in whole] == list(range(1, process["steps"] + 1))
    assert max(row["peak_bytes"] for row in steps) == process["devices"][0]["peak_allocated_bytes"]
    assert all(row["growth_bytes"] > 1000 * MIB for row in whole)
    assert all(0 < row["backward_seconds"] < row["seconds"] for row in whole)


def test_the_step_table_keeps_the_steps_that_reach_into_a_window(leak):
    options = ["--table", "steps", "--rank", "1"]
    steps = objects(leak, *options)
    window = ["--from", steps[1]["end_seconds"] - 0.01, "--to", steps[2]["end_seconds"] - 0.01]
    assert objects(leak, *options, *map(str, window)) == steps[1:3]


def test_a_window_between_steps_is_each_rank_s_own(leak):
    window = ["--from", "step:1", "--to", "step:3"]
    steps = objects(leak, "--table", "steps", *window)
    assert [(row["rank"], row["step"]) for row in steps] == [(0, 2), (0, 3), (1, 2), (1, 3)]

    curve = objects(leak, "--table", "timeline", "--buckets", "50", *window)
    for second, third in (steps[:2], steps[2:]):
        own = [row for row in curve if row["rank"] == second["rank"]]
        assert own[0]["from_seconds"] == pytest.approx(second["end_seconds"] - second["seconds"])
        assert own[-1]["to_seconds"] == third["end_seconds"]
    assert len(slices(perfetto(leak, *window)[0, "Steps"])) < len(
        slices(perfetto(leak)[0, "Steps"])
    )


def test_a_window_of_events_ends_exactly_at_its_edges(leak):
    between = objects(leak, "--from", "step:1", "--to", "step:3")
    assert between == objects(leak, "--step", "2-3")
    assert between[-1]["kind"] == "step_end"

    first, last = between[10]["sequence"], between[200]["sequence"]
    edges = ["--from", f"event:{first}", "--to", f"event:{last}"]
    found = [
        event["sequence"] for event in leak.report_json("history", "-n", "0", *edges)["events"]
    ]
    assert found == [event["sequence"] for event in between if first < event["sequence"] <= last]


@pytest.mark.parametrize("root", ["category", "phase"])
def test_folded_stacks_can_be_divided_as_top_divides_them(leak, root):
    sums = Counter()
    for line in leak.report("export", "-f", "folded", "--root", root).splitlines():
        sums[line.split(";")[1]] += int(line.split()[-1])
    (device,) = leak.report_json("top", "--by", root)["devices"]
    assert len(sums) > 2
    assert sorted(sums.values()) == sorted(group["bytes"] for group in device["groups"])


def test_perfetto_has_the_phases_of_training_and_the_categories(leak):
    tracks = perfetto(leak, "--buckets", "20")
    names = [name for name, _, _ in slices(tracks[0, "Training phase"])]
    assert names.count("optimizer") == len(slices(tracks[0, "Steps"]))
    assert {"forward", "backward"} <= set(names)
    (device,) = leak.report_json("top", "--by", "category", "--rank", "0")["devices"]
    at_peak = {group["name"]: group["bytes"] for group in device["groups"]}
    counters = {
        name.removeprefix("GPU 0 allocated: "): [
            int(event.get("counterValue", 0)) for event in track["events"]
        ]
        for (rank, name), track in tracks.items()
        if rank == 0 and "allocated: " in name
    }
    assert len(at_peak) > 2
    for name, size in at_peak.items():
        assert size in counters[name], name
    # Each is from a moment that the total has too.
    times = {event["time"] for event in tracks[0, "GPU 0 allocated"]["events"]}
    assert {event["time"] for event in tracks[0, "GPU 0 allocated: activation"]["events"]} <= times


def test_the_timeline_keeps_every_ranks_peak(leak):
    options = ["--table", "timeline", "--buckets", "7"]
    timeline = objects(leak, *options)
    for process in leak.report_json()["processes"]:
        own = [row for row in timeline if row["rank"] == process["rank"]]
        assert 3 <= len(own) <= 7
        assert own[-1]["steps_completed"] == process["steps"]
        for gauge in ("allocated", "reserved"):
            peak = process["devices"][0][f"peak_{gauge}_bytes"]
            assert max(row[f"{gauge}_max_bytes"] for row in own) == peak
    for row, same in zip(rows(leak, *options), timeline, strict=True):
        assert {name: json.loads(cell) for name, cell in row.items()} == same


@pytest.mark.long
def test_a_trimmed_runs_timeline_is_coarse_at_first_and_misses_nothing(tmp_path):
    timelines = []
    for budget in ("16M", "1G"):
        (tmp_path / budget).mkdir()
        machine = Machine(tmp_path / budget, gpu=None)
        machine.report("sample", "--steps", "6000", "--max-size", budget)
        timelines.append(objects(machine, "--table", "timeline", "--buckets", "100"))
    trimmed, whole = timelines
    assert trimmed[0]["coarse"] and not trimmed[-1]["coarse"]
    for ours, truth in zip(trimmed, whole, strict=True):
        low, high = "allocated_min_bytes", "allocated_max_bytes"
        assert ours[low] <= truth[low] <= truth[high] <= ours[high] <= 1.02 * truth[high]
        assert ours["coarse"] or (ours[low], ours[high]) == (truth[low], truth[high])


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["perfetto", "--from", "9", "--to", "3"], "--from is later than --to"),
        (["perfetto", "--from", "mark:absent"], "has no mark:absent"),
        (["perfetto", "--to", "oom"], "choose among them with --rank"),
        (["svg", "--picture", "ranks", "--to", "step:2"], "in seconds"),
        (["perfetto", "--buckets", "0"], "--buckets takes a number from 1"),
        (["torch-snapshot", "--to", "3", "--at", "peak"], "Give only one"),
        (["csv", "--buckets", "5"], "does not apply to --table events"),
        (["jsonl", "--table", "timeline", "--kind", "oom"], "does not apply to --table timeline"),
        (["pprof", "--at", "oom:2"], "has only 1 OOM"),
    ],
)
def test_a_refused_export_leaves_the_old_file(leak, words, complaint):
    kept = leak.folder / "kept"
    kept.write_text("before")
    result = leak.run([built(REPORT), "export", "-o", kept, "-f", *words], shim=False, status=1)
    assert complaint in result.stderr
    assert kept.read_text() == "before"
    assert not list(leak.folder.glob(".vramshim-*"))


def test_no_format_writes_over_its_input(machine):
    (recording,) = Script().train().record(machine.recordings).iterdir()
    before = recording.read_bytes()
    for name in ("perfetto", "pprof", "folded", "csv", "jsonl"):
        machine.report("export", "-f", name, "-o", recording, status=1)
    assert recording.read_bytes() == before

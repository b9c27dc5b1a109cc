"""The export equals PyTorch's own snapshot, after an exit or a kill."""

from __future__ import annotations

import json
import pickle
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from gpu_checks.bench import Bench, python_job
from gpu_checks.outcomes import Failed, Outcome, Skipped, attempt, expect_equal
from gpu_checks.snapshot_comparison import Snapshot, compare_segments, compare_traces

ENDINGS = ("killed", "exited")


def _entries(snapshot: Snapshot, action: str) -> list[Any]:
    traces = snapshot["device_traces"]
    return [entry for trace in traces for entry in trace if entry["action"] == action]


def _blocks(snapshot: Snapshot) -> list[Any]:
    return [block for segment in snapshot["segments"] for block in segment["blocks"]]


@dataclass(frozen=True)
class Scenario:
    workload: str  # A function of jobs/workloads.py.
    # Whether PyTorch's snapshot shows what the scenario is there to cover.
    took_place: Callable[[Snapshot], bool]
    settings: str = ""
    devices: int = 1
    history: bool = True  # Whether PyTorch keeps a trace too.


SCENARIOS = {
    "transformer": Scenario("transformer", lambda s: len(_entries(s, "alloc")) > 500),
    "history_off": Scenario(
        "training_and_churn", lambda s: not _entries(s, "alloc"), history=False
    ),
    "oom": Scenario("oom", lambda s: len(_entries(s, "oom")) == 2),
    "expandable_segments": Scenario(
        "training_and_churn",
        lambda s: bool(_entries(s, "segment_unmap")),
        "expandable_segments:True",
    ),
    "expandable_oom": Scenario(
        "oom",
        lambda s: bool(_entries(s, "oom") and _entries(s, "segment_map")),
        "expandable_segments:True",
    ),
    "max_split_size": Scenario(
        "churn",
        lambda s: s["allocator_settings"]["max_split_size"] == 32 << 20,
        "max_split_size_mb:32",
    ),
    "roundup_divisions": Scenario(
        "churn",
        lambda s: 4 in s["allocator_settings"]["roundup_power2_divisions"].values(),
        "roundup_power2_divisions:4",
    ),
    "graph_capture": Scenario(
        "graph_capture", lambda s: any(any(each["segment_pool_id"]) for each in s["segments"])
    ),
    "record_stream": Scenario(
        "record_stream", lambda s: any(b["state"] == "active_pending_free" for b in _blocks(s))
    ),
    "four_threads": Scenario("four_threads", lambda s: len(_entries(s, "alloc")) == 1200),
    "two_devices": Scenario("two_devices", lambda s: all(s["device_traces"][:2]), devices=2),
}


def _job_argument(name: str, scenario: Scenario, ending: str) -> str:
    fields = ("workload", "settings", "devices", "history")
    run = {field: getattr(scenario, field) for field in fields}
    return json.dumps({"name": f"{name}-{ending}", "ending": ending, **run})


def _compare_totals(process: Any, stats: list[dict[str, int]]) -> None:
    devices = {device["index"]: device for device in process["devices"]}
    for index, theirs in enumerate(stats):
        for kind in ("allocated", "reserved"):
            ours = devices.get(index, {}).get(f"peak_{kind}_bytes")
            expect_equal(f"device {index}'s peak {kind}", ours, theirs[f"{kind}_bytes.all.peak"])
    expect_equal("OOMs", len(process["ooms"]), sum(each["num_ooms"] for each in stats))
    expect_equal("lost events", process["lost_events"], 0)
    expect_equal("exact", process["exact"], True)


def _verify(bench: Bench, name: str, scenario: Scenario, ending: str) -> str:
    saved = bench.folder / f"{name}.torch.pickle"
    if not saved.exists():
        raise Failed("the job failed: see snapshots/log.txt")
    account = pickle.loads(saved.read_bytes())
    if account["device_count"] < scenario.devices:
        raise Skipped(f"needs {scenario.devices} devices")
    # Both accounts go into the results, unless they turn out to agree.
    selection = ("--pid", str(account["pid"]))
    bench.kept_recordings[name] = [str(bench.recordings), *selection]
    bench.kept_data[f"{name}.torch"] = account
    confirmed = _compare(bench, name, scenario, ending, account)
    del bench.kept_recordings[name], bench.kept_data[f"{name}.torch"]
    return confirmed


def _compare(bench: Bench, name: str, scenario: Scenario, ending: str, account: Any) -> str:
    theirs = account["snapshot"]
    if not scenario.took_place(theirs):
        raise Failed("PyTorch did not do what this scenario is meant to cover")

    selection = ("--pid", str(account["pid"]))
    (process,) = bench.report_json("explain", *selection)["processes"]
    expect_equal("the ending", process["ending"], ending)
    expect_equal("the exit code", process["exit_code"], 0 if ending == "exited" else None)
    _compare_totals(process, account["stats"])

    # An exit goes on to free tensors, so the job ended a step where it took its snapshot.
    moment = "end" if ending == "killed" else f"step:{process['steps']}"
    exported = bench.folder / f"{name}.vramshim.pickle"
    bench.report("export", "--format", "torch-snapshot", "--at", moment, *selection, "-o", exported)
    ours = pickle.loads(exported.read_bytes())
    entries, stacks = compare_traces(ours, theirs) if scenario.history else (0, 0)
    # Before 2.8 the allocator does not tell its trackers the pool.
    blocks = compare_segments(ours, theirs, with_pools=account["version"] >= (2, 8))
    return f"{entries} entries, {stacks} stacks, {blocks} blocks"


def run(bench: Bench) -> Iterator[Outcome]:
    runs = [(name, each, ending) for name, each in SCENARIOS.items() for ending in ENDINGS]
    # One job a scenario starts a Python of its own. The killed one is forked from it.
    size = len(runs) if bench.quick else len(ENDINGS)
    for batch in (runs[first : first + size] for first in range(0, len(runs), size)):
        command = python_job("snapshots.py", *(_job_argument(*each) for each in batch))
        with suppress(Failed):  # A hang fails the scenarios that it kept from ending.
            bench.run(command, patience=1 + len(batch) // 8)
        for name, scenario, ending in batch:
            label = f"{name}-{ending}"
            yield attempt(label, _verify, bench, label, scenario, ending)

"""A training loop: its results, totals, stacks, phases and samples."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gpu_checks.bench import Bench, Job, line_of, python_job
from gpu_checks.outcomes import (
    MIB,
    Outcome,
    Skipped,
    attempt,
    expect,
    expect_equal,
    expect_near,
    mebibytes,
    once,
)

_TRAINING = python_job("training.py")
_LAYERS = ("allocator", "driver", "phases", "python_stacks", "host_samples")
_VERBS = (
    *("explain", "info", "top", "leaks", "steps", "ranks", "segments", "whatif", "verify"),
    *(f"export --format {each} -o exported" for each in ("torch-snapshot", "perfetto", "pprof")),
)
_SAMPLE_TOLERANCE = 32 * MIB


def _unharmed(job: Job) -> str:
    ours, plain = job.told, job.bench.job("plain", _TRAINING, shim=False).told
    for loss, usual in zip(ours["losses"], plain["losses"]):
        is_same = math.isclose(loss, usual, rel_tol=1e-5) or (
            math.isnan(loss) and math.isnan(usual)
        )
        expect(is_same, f"the losses are {ours['losses']}, but {plain['losses']} without the shim")
    for name in ("peak_allocated_bytes", "peak_reserved_bytes"):
        expect_equal(f"{name} against a plain run", ours[name], plain[name])
    if not job.bench.has_idle_gpu:
        return "the same losses and peaks as without the shim"
    expect_near("free memory against a plain run", ours["free_bytes"], plain["free_bytes"], 4 * MIB)
    return "the same losses, peaks and free memory as without the shim"


def _layers(job: Job) -> str:
    # The loader's workers must have left no recording.
    jobs = job.bench.report_json("info", job.recordings)["jobs"]
    processes = [process for each in jobs for process in each["processes"]]
    expect_equal("recorded processes", len(processes), 1)
    process = processes[0]
    for layer in _LAYERS:
        expect_equal(f"the layer {layer}", process["layers"].get(layer), "on")
    expect_equal("the ending", (process["ending"], process["exit_code"]), ("exited", 0))
    job.expect_no_gap()
    return f"{process['events']} events, and the layers {', '.join(_LAYERS)}"


def _verdict(job: Job) -> str:
    explained = job.report("explain")
    expect_equal("the cause", explained["verdict"]["cause"], "none")
    alarms = [each["summary"] for each in explained["findings"] if each["severity"] != "info"]
    expect_equal("the findings of a healthy job", alarms, [])
    return "nothing is found in a healthy job"


def _python_stacks(job: Job) -> str:
    allocations = job.events("alloc", "--stacks", "--step", "1")
    (marked,) = (each for each in allocations if each["requested_bytes"] == 12_345_678)
    place = (Path(marked["site"]["file"]).name, marked["site"]["line"])
    expect_equal("a tensor's site", place, ("training.py", line_of("training.py", "marked =")))
    expect(all(each["stack"] for each in allocations), "an allocation has no stack")
    nodes = {f["function"] for each in allocations for f in each["stack"] if "role" in f}
    expect("AddmmBackward0" in nodes, f"backward's stacks name only {sorted(nodes)}")
    return f"{len(allocations)} allocations have stacks, backward's with their nodes"


def _segments_from_the_driver(job: Job) -> list[Any]:
    addresses = {each["address"] for each in job.events("segment_alloc")}
    calls = [
        each for each in job.events("driver_alloc", "--stacks") if each["address"] in addresses
    ]
    expect(addresses, "no segment was recorded")
    expect_equal(
        "segments seen at the driver", len({each["address"] for each in calls}), len(addresses)
    )
    return calls


def _runtime(job: Job) -> str:
    calls = _segments_from_the_driver(job)
    flags = {tuple(each.get("flags", ())) for each in calls}
    expect_equal("the flags of PyTorch's calls to cudaMalloc", flags, {("nested",)})
    return f"{len(calls)} segments, each seen in the runtime and in the driver beneath it"


def _native_stacks(job: Job) -> str:
    calls = _segments_from_the_driver(job)
    for call in calls:
        modules = {Path(frame.get("module") or "").name for frame in call["stack"]}
        expect("libc10_cuda.so" in modules, f"a segment's stack has only {sorted(modules)}")
        expect(call["site"], "a segment has no site")
    return f"{len(calls)} stacks lead through the runtime to PyTorch's allocator"


def _phases(job: Job) -> str:
    steps = job.report("steps")
    complete = [each for each in steps["steps"] if each["complete"]]
    expect_equal("steps", len(complete), job.told["steps"])
    found = {*steps["totals"]["phases"], *steps["totals"]["named_phases"]}
    wanted = {"data_loading", "forward", "backward", "optimizer"}
    wanted |= {"through record_function", "through nvtx"}
    expect(wanted <= found, f"the phases {sorted(wanted - found)} are missing")
    return f"{len(complete)} steps, with their phases and both kinds of range"


def _at_last_step(job: Job, grouping: str) -> Any:
    (device,) = job.report("top", "--by", grouping, "--at", f"step:{job.told['steps']}")["devices"]
    return device


def _categories(job: Job) -> str:
    groups = _at_last_step(job, "category")["groups"]
    found = {group["name"].replace(" ", "_"): group["bytes"] for group in groups}
    for name in ("parameter", "gradient", "optimizer_state"):
        expect_near(name, found.get(name), job.told[name], job.told[name] / 100)
    return "parameters, gradients and optimizer state are within 1%"


def _host_samples(job: Job) -> str:
    samples = [each["figures"]["resident_bytes"] for each in job.events("sample_host")]
    truth = job.told["resident_bytes"]
    nearest = min(samples, key=lambda each: abs(each - truth), default=None)
    expect_near("resident memory", nearest, truth, truth / 50)
    return f"{len(samples)} samples, {mebibytes(truth)} resident"


def _device_samples(job: Job) -> str:
    samples = [each["figures"] for each in job.events("sample_device")]
    expect(samples, f"there is no sample: {job.process()['caveats']}")
    total = samples[-1]["used_bytes"] + samples[-1]["free_bytes"]
    expect_near("used and free memory", total, job.told["total_bytes"], _SAMPLE_TOLERANCE)
    if job.bench.has_idle_gpu:
        truth = job.told["free_bytes"]
        nearest = min((each["free_bytes"] for each in samples), key=lambda x: abs(x - truth))
        expect_near("free memory", nearest, truth, _SAMPLE_TOLERANCE)
    return f"{len(samples)} samples agree with cudaMemGetInfo"


def _account(job: Job) -> str:
    account = _at_last_step(job, "library")["account"]
    rows = {row.get("name") or row["kind"]: row["bytes"] for row in account["rows"]}
    if rows.get("context") is None:
        raise Skipped(f"the context's size is not measured here: {account['not_measured']}")
    expect_near("the total", account["total_bytes"], job.told["total_bytes"], _SAMPLE_TOLERANCE)
    expect(32 * MIB < rows["context"] < 2048 * MIB, f"the context's size is not credible: {rows}")
    if job.bench.has_idle_gpu:
        expect(rows.get("other_processes", 0) < 128 * MIB, f"an idle GPU has neighbours: {rows}")
    return ", ".join(f"{name} {mebibytes(size or 0)}" for name, size in rows.items())


def _verbs(job: Job) -> str:
    for verb in _VERBS:
        job.bench.report(*verb.split(), job.recordings)
    return f"{len(_VERBS)} reports and exports read it"


def _all_stacks(bench: Bench) -> str:
    job = bench.record("all_stacks", python_job("brief.py"), env={"VRAMSHIM_STACKS": "all"})
    for each in job.events("alloc", "--stacks"):
        kinds = {bool(frame.get("module")) for frame in each["stack"]}
        expect(kinds == {True, False}, "an allocation lacks its native or its Python frames")
    return job.expect_pytorchs_peaks()


def _async_backend(bench: Bench) -> str:
    settings = {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}
    job = bench.record("async_backend", python_job("brief.py"), env=settings, optional=True)
    (device,) = job.process()["devices"]
    expect_equal("the pool's peak", device["peak_driver_bytes"], job.told["peak_reserved_bytes"])
    return f"the pool held {mebibytes(device['peak_driver_bytes'])}, as PyTorch has it"


def run(bench: Bench) -> Iterator[Outcome]:
    job = once(lambda: bench.record("loop", _TRAINING, env={"VRAMSHIM_SAMPLE_MS": "100"}))
    yield attempt("totals", lambda: job().expect_pytorchs_peaks())
    for verify in (
        *(_layers, _unharmed, _verdict, _runtime, _python_stacks, _native_stacks, _phases),
        *(_categories, _host_samples, _device_samples, _account, _verbs),
    ):
        yield attempt(verify.__name__[1:], lambda verify=verify: verify(job()))
    yield attempt("all_stacks", _all_stacks, bench)
    yield attempt("async_backend", _async_backend, bench)

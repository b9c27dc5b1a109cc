"""The Chrome traces of torch.profiler."""

import gzip
import itertools
import json

import pytest

from harness import MIB, Machine
from harness.paths import REPORT, ROOT

REAL = ROOT.parent / "shared" / "data" / "kineto" / "kineto_resnet50_v100.pt.trace.json.gz"


def span(category, name, start, length):
    return {
        "ph": "X",
        "cat": category,
        "name": name,
        "pid": 7,
        "tid": 7,
        "ts": start,
        "dur": length,
    }


def change(at, address, size, allocated, name="[memory]", device_type=1):
    arguments = {"Device Type": device_type, "Device Id": 0, "Addr": address, "Bytes": size * MIB}
    arguments |= {"Total Allocated": allocated * MIB, "Total Reserved": 100 * MIB}
    return {"ph": "i", "name": name, "pid": 7, "tid": 7, "ts": at, "args": arguments}


TRACE = {
    "distributedInfo": {"rank": 3, "world_size": 4},
    "traceEvents": [
        change(60, 1 << 40, -4, 56),  # Of a block that is older than the trace.
        change(25.5, 1 << 41, 10, 60),
        change(26, 1 << 30, 900, 900, device_type=0),
        change(70, 0, 64, 56, name="[OutOfMemory]"),
        span("cpu_op", "aten::mm", 20, 10),
        span("python_function", "torch/nn/modules/linear.py(124): forward", 15, 70),
        span("python_function", "train.py(12): main", 12, 75),
        span("user_annotation", "encoder", 11, 40),
        span("user_annotation", "ProfilerStep#4", 10, 90),
    ],
}


@pytest.mark.parametrize("opening", [b"", b"\xef\xbb\xbf\r\n"])
def test_a_trace_with_addresses_gives_whole_totals(machine, opening):
    path = machine.folder / "trace"
    path.write_bytes(opening + json.dumps(TRACE).encode().replace(b"aten::mm", b"aten\xff\x01"))
    process = machine.report_json(path)["processes"][0]
    device, oom = process["devices"][0], process["ooms"][0]
    assert (process["pid"], process["rank"], process["steps"], process["exact"]) == (7, 3, 1, True)
    assert (device["peak_allocated_bytes"], device["allocated_bytes"]) == (60 * MIB, 56 * MIB)
    assert device["reserved_bytes"] == 100 * MIB
    assert (oom["requested_bytes"], oom["site"]["file"]) == (64 * MIB, "train.py")
    assert "encoder" in machine.report("history", path, "--kind", "alloc", "--json")


def test_whole_numbers_may_have_a_point(machine):
    plain, pointed = machine.folder / "plain", machine.folder / "pointed"
    plain.write_text(json.dumps(TRACE))
    pointed.write_text(json.dumps(json.loads(plain.read_text(), parse_int=float)))
    assert machine.report_json(pointed)["processes"] == machine.report_json(plain)["processes"]


@pytest.mark.skipif(not REAL.exists(), reason=f"{REAL} is missing")
def test_a_real_trace_without_addresses(machine):
    events = json.loads(gzip.decompress(REAL.read_bytes()))["traceEvents"]
    changes = sorted((e for e in events if e["name"] == "[memory]"), key=lambda e: e["ts"])
    sizes = [e["args"]["Bytes"] for e in changes if e["args"]["Device Type"] == 1]
    levels = [0, *itertools.accumulate(sizes)]
    process = machine.report_json(REAL)["processes"][0]
    (device,) = process["devices"]
    assert device["peak_allocated_bytes"] - device["allocated_bytes"] == max(levels) - levels[-1]
    assert (device["reserved_bytes"], process["exact"]) == (None, False)
    assert process["steps"] == sum(e["name"].startswith("ProfilerStep#") for e in events)


@pytest.mark.skipif(not REAL.exists(), reason=f"{REAL} is missing")
def test_a_real_traces_gpu_time_goes_to_its_operators(machine):
    events = json.loads(gzip.decompress(REAL.read_bytes()))["traceEvents"]
    on_gpu = sum(e["dur"] for e in events if e.get("cat") in ("Kernel", "Memcpy", "Memset"))
    groups = machine.report_json("top", "--by", "op", REAL)["devices"][0]["groups"]
    assert sum(group["gpu_seconds"] or 0 for group in groups) == pytest.approx(
        on_gpu / 1e6, rel=0.01
    )
    (forward,) = [group for group in groups if group["name"] == "aten::conv2d"]
    assert forward["calls"] == sum(e["name"] == "aten::conv2d" for e in events)


PROFILED = """
    import json, torch

    older = torch.empty(3 << 20, dtype=torch.uint8, device="cuda")
    with torch.profiler.profile(profile_memory=True, with_stack=True) as profiler:
        kept = torch.empty(30 << 20, dtype=torch.uint8, device="cuda")
        brief = torch.empty(50 << 20, dtype=torch.uint8, device="cuda")
        del brief
        try:
            torch.empty(1 << 42, dtype=torch.uint8, device="cuda")
        except torch.cuda.OutOfMemoryError:
            pass
    profiler.export_chrome_trace("trace.json")
    print(json.dumps([torch.cuda.max_memory_allocated(), torch.cuda.memory_allocated()]))
"""


def test_a_trace_that_pytorch_has_just_written(torch_machine):
    expected = torch_machine.python(PROFILED, shim=False).json()
    (process,) = torch_machine.report_json("trace.json")["processes"]
    (device,) = process["devices"]
    assert [device["peak_allocated_bytes"], device["allocated_bytes"]] == expected
    assert [oom["requested_bytes"] for oom in process["ooms"]] == [1 << 42]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps(TRACE)[:-30], "ends early"),
        ('{"traceEvents": [{"ph" 1}]}', "not valid JSON"),
        ('{"traceEvents": []}', "profile_memory=True"),
    ],
    ids=["cut", "invalid", "empty"],
)
def test_bad_input_is_refused_by_name(machine, text, cause):
    path = machine.folder / "trace.json"
    path.write_text(text)
    result = Machine(machine.folder, gpu=None).run([REPORT, path], shim=False, status=1)
    message = " ".join(result.stderr.split())
    assert str(path) in message
    assert cause in message

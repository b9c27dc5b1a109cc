"""vramshim.h and NVTX from a C program, and operators' times from a profiler's trace."""

import json

import pytest

from harness.paths import CMAKE_BUILD, INSTALL, ROOT, built

PROGRAM = CMAKE_BUILD / "tests" / "training" / "annotated"
OTHER_TOOL = PROGRAM.with_name("libother_nvtx_tool.so")
MIB = 1 << 20


@pytest.mark.parametrize("route", ["header", "nvtx"])
def test_phases_steps_values_and_marks(machine, route):
    machine.run([built(PROGRAM), route])
    report = machine.report_json("steps")
    steps = report["steps"]
    assert [step["values"] for step in steps] == [{"residual": x} for x in (1, 0.5, 0.25)]
    assert [step["peak_bytes"] // MIB for step in steps] == [26, 28, 30]
    for step in steps:
        assert set(step["named_phases"]) == {"run", "run/solve"}
        assert step["named_phases"]["run/solve"]["growth_bytes"] == 2 * MIB
    assert [mark["text"] for mark in report["marks"]] == ["done"]
    assert "residual 1 to 0.25" in machine.report("steps")


def test_a_bare_loop_is_found(machine):
    machine.run([built(PROGRAM), "bare"])
    report = machine.report_json("steps")
    assert report["found_from_pattern"]
    assert [step["growth_bytes"] // MIB for step in report["steps"]] == [18, 2, 2]


def test_the_header_does_nothing_without_the_shim(machine):
    assert (INSTALL / "include" / "vramshim.h").read_text() == (
        ROOT / "include" / "vramshim.h"
    ).read_text()
    command = [built(PROGRAM), "header"]
    assert machine.run(command, shim=False).stdout == "0 0 -1 nowhere\n"
    assert machine.run(command, env={"VRAMSHIM_DISABLE": "1"}).stdout == "0 0 -1 nowhere\n"
    assert not machine.recordings.exists()
    printed = machine.run(command).stdout
    (job,) = (each for each in machine.recordings.iterdir() if each.is_dir())
    assert printed == f"1 1 -1 {job}\n"


@pytest.mark.parametrize("variable", ["NVTX_INJECTION64_PATH", "VRAMSHIM_NVTX"])
def test_nvtx_is_left_to_another_tool(machine, variable):
    env = {variable: "0" if variable == "VRAMSHIM_NVTX" else str(built(OTHER_TOOL))}
    printed = machine.run([built(PROGRAM), "nvtx"], env=env).stdout
    assert ("the other tool" in printed) == (variable != "VRAMSHIM_NVTX")
    assert machine.report_json("steps")["totals"]["named_phases"] == {}


def test_nvtx_returns_what_it_does_without_the_shim(machine):
    command = [built(PROGRAM), "nvtx"]
    assert machine.run(command).stdout == machine.run(command, shim=False).stdout


def test_a_trace_gives_operators_their_gpu_time(machine):
    def span(category, name, start, length, **arguments):
        times = {"ts": start, "dur": length, "pid": 1, "tid": 1}
        return {"ph": "X", "cat": category, "name": name, "args": arguments} | times

    memory = {"Device Type": 1, "Device Id": 0, "Addr": 4096, "Bytes": 512, "Total Allocated": 512}
    events = [
        span("cpu_op", "aten::linear", 100, 50),
        span("cpu_op", "aten::addmm", 110, 30),
        span("cuda_runtime", "cudaLaunchKernel", 120, 5, correlation=7),
        span("kernel", "gemm", 200, 900, correlation=7, device=0),
        {"ph": "i", "name": "[memory]", "ts": 115, "pid": 1, "tid": 1, "args": memory},
    ]
    (machine.folder / "trace.json").write_text(json.dumps({"traceEvents": events}))
    (group,) = machine.report_json("top", "--by", "op", "trace.json")["devices"][0]["groups"]
    assert (group["name"], group["bytes"], group["calls"]) == ("aten::linear", 512, 1)
    assert (group["host_seconds"], group["gpu_seconds"]) == pytest.approx((50e-6, 900e-6))

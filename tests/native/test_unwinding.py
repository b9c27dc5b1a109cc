"""The shim's unwinder, against glibc's and against frames that mislead."""

import shutil
from pathlib import Path

import pytest
from native_jobs import marked_line, place, program, stacks

from harness import Machine
from harness.paths import OLD_GLIBC, built


@pytest.fixture(params=["this glibc", "glibc 2.28"])
def odd_stacks(request):
    """The older glibc has no _dl_find_object, so modules are found in the loader's list."""
    loader = [
        built(OLD_GLIBC / "ld-linux-x86-64.so.2"),
        "--library-path",
        OLD_GLIBC,
    ]
    return [*(loader if request.param == "glibc 2.28" else []), program("odd_stacks")]


def outermost(stack):
    return [frame for frame in stack if not frame["inlined"]]


def test_stacks_equal_glibcs(machine, odd_stacks):
    kinds = ["plain", "realigned", "callback", "signal", "coroutine", "thread", "plain"]
    traces = machine.run([*odd_stacks, *kinds]).stdout.splitlines()
    found = stacks(machine)
    for number, (kind, trace) in enumerate(zip(kinds, traces, strict=True), 1):
        frames = outermost(found[number])
        assert [frame["function"] for frame in frames[:2]] == ["Allocate", "TraceAndAllocate"]
        assert Path(frames[0]["module"]) == program("odd_stacks")
        expected = [int(word) - 1 for word in trace.split()]
        if kind == "signal":
            expected[2] += 1  # The interrupted instruction has no call before it.
        assert [frame["address"] for frame in frames[2:]] == expected, kind


def test_a_deep_stack_keeps_its_innermost_frames(machine):
    machine.run([program("odd_stacks"), "deep"])
    names = [frame["function"] for frame in outermost(stacks(machine)[1])]
    assert names[:2] == ["Allocate", "TraceAndAllocate"]
    assert set(names[2:]) == {"Recurse"}
    assert 100 < len(names) <= 128


def test_a_misleading_frame_ends_the_stack(machine, odd_stacks):
    kinds = ["Undescribed", "FrameTooLarge", "WildFramePointer", "ItsOwnCaller"]
    machine.run([*odd_stacks, *kinds, "generated"])
    names = [[frame["function"] for frame in stack] for stack in stacks(machine).values()]
    assert names == [*(["Allocate", kind] for kind in kinds), ["Allocate"]]


def test_libraries_that_follow_each_other_at_one_address(machine, odd_stacks):
    small, large = program("libsmall_frame.so"), program("liblarge_frame.so")
    copy = Path(shutil.copy(small, machine.folder / "libcopy.so"))
    shared_an_address = []
    # Where they land varies: the recorder's threads map memory too, and the loader has a hole.
    for _ in range(10):
        command = [*odd_stacks, small, small, large, "./libcopy.so", small]
        shared_an_address.append(len(set(machine.run(command).stdout.split()[1:])) == 1)
        for stack, library in zip(
            stacks(machine).values(), [small, small, large, copy, small], strict=True
        ):
            assert Path(stack[0]["module"]) == library
            assert place(stack[0]) == marked_line("plugin.cc", "plugin")
            assert [frame["function"] for frame in stack[1:3]] == ["UsePlugin", "main"]
        shutil.rmtree(machine.recordings)
    assert any(shared_an_address)


def test_loads_and_forks_do_not_hang(machine, odd_stacks):
    machine.run([*odd_stacks, "forks"])
    (holder,) = machine.report_json("top", "--at", "end")["devices"][0]["holders"]
    assert holder["site"]["function"] == "Allocate"


def test_stacks_can_be_switched_off(machine):
    machine.run([program("odd_stacks"), "plain"], env={"VRAMSHIM_STACKS": "none"})
    assert stacks(machine) == {1: []}


@pytest.mark.parametrize("mode", ["python", "all"])
def test_native_frames_lie_under_pythons(torch_machine: Machine, mode):
    script = f"""
        import ctypes, torch
        def work():
            kept = torch.empty(1 << 10, device="cuda")
            assert ctypes.CDLL({str(program("libsmall_frame.so"))!r}).PluginAllocate(7 << 20) == 0
        work()
    """
    torch_machine.python(script, env={"VRAMSHIM_STACKS": mode})
    events = torch_machine.report_json("history", "--stacks")["events"]
    tensor, segment, plugin = (
        next(event["stack"] for event in events if (event["kind"], event["size_bytes"]) == key)
        for key in [("alloc", 4096), ("driver_alloc", 2 << 20), ("driver_alloc", 7 << 20)]
    )
    for stack, line in [(tensor, 3), (segment, 3), (plugin, 4)]:
        assert [place(frame) for frame in stack[-2:]] == [("job1.py", line), ("job1.py", 5)]
        modules = [Path(frame["module"]).name for frame in stack[:-2]]
        assert not [name for name in modules if name.startswith(("python", "libpython", "libvram"))]
    assert any("libc10_cuda" in frame.get("module", "") for frame in segment)
    assert any("libc10_cuda" in frame.get("module", "") for frame in tensor) == (mode == "all")
    assert plugin[0]["function"] == "PluginAllocate"

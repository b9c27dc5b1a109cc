"""Recorded stacks equal Python's own, in every version that can be read."""

import sys
from pathlib import Path

import pytest

from harness import Environment, Machine, SimulatedGpu, environment

JOB = Path(__file__).with_name("stacks_job.py")
OWN_VERSION = f"3.{sys.version_info.minor}"
# By default, one version for each way in which line tables and dead code are told apart.
VERSIONS = [
    pytest.param(version, marks=() if version in ("3.9", "3.11", OWN_VERSION) else pytest.mark.long)
    for version in ("3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.15")
]
MAX_DEPTH = 512


def machine_with(version, folder):
    if version == OWN_VERSION:
        return Machine(folder, SimulatedGpu(), Environment("own", Path(sys.executable)))
    return Machine(folder, SimulatedGpu(), environment(f"python-{version}"))


def recorded_stacks(machine):
    """The Python frames, by the allocation's size."""
    events = machine.report_json("history", "--kind", "driver_alloc", "--stacks")["events"]
    return {
        event["size_bytes"]: [frame for frame in event["stack"] if "address" not in frame]
        for event in events
    }


@pytest.fixture(scope="module", params=VERSIONS)
def stacks(request, tmp_path_factory):
    machine = machine_with(request.param, tmp_path_factory.mktemp("stacks"))
    account = machine.python(JOB).json()
    assert account["version"].startswith(f"{request.param}.")
    recorded = recorded_stacks(machine)
    return {
        case: [(recorded[int(size)], stack) for size, stack in allocations.items()]
        for case, allocations in account["expected"].items()
    }


@pytest.mark.parametrize(
    "case",
    [
        "control_flow",
        "special_methods",
        "generators",
        "long_code",
        "names",
        "short_lived_code",
        "threads",
        "traced",
        "deep",
    ],
)
def test_stacks_equal_pythons_own(stacks, case):
    for recorded, expected in stacks[case]:
        assert recorded == expected


def test_a_very_deep_stack_keeps_its_innermost_frames(stacks):
    ((recorded, expected),) = stacks["too_deep"]
    assert recorded == expected[:MAX_DEPTH]


def test_stacks_can_be_switched_off(tmp_path):
    machine = machine_with(OWN_VERSION, tmp_path)
    machine.python(JOB, env={"VRAMSHIM_STACKS": "none"})
    recorded = recorded_stacks(machine)
    assert recorded
    assert not any(recorded.values())
    assert "VRAMSHIM_STACKS=none" in machine.report("info")

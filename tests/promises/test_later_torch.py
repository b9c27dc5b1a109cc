"""A PyTorch that is newer than any we know has its layouts checked before they are trusted."""

import pytest

from harness import MIB
from harness.paths import CMAKE_BUILD, built

PROGRAM = CMAKE_BUILD / "tests" / "promises" / "later_torch"
TRAINING = """
    import torch
    model = torch.nn.Linear(512, 512).cuda()
    optimizer = torch.optim.SGD(model.parameters())
    for _ in range(3):
        model(torch.ones(8, 512, device="cuda")).sum().backward()
        optimizer.step()
    print(torch.__version__, torch.cuda.memory_allocated(), torch.cuda.memory_reserved())
"""


def record(machine, changed):
    callbacks = int(machine.run([built(PROGRAM)], env={"LATER_TORCH": changed}).stdout)
    (process,) = machine.report_json("explain")["processes"]
    (device,) = process["devices"]
    assert (device["allocated_bytes"], device["peak_allocated_bytes"]) == (2 * MIB, 3 * MIB)
    kinds = {event["kind"] for event in machine.report_json("history")["events"]}
    return callbacks, kinds, " ".join(machine.report("explain").split())


def test_layouts_that_are_ours_are_trusted(machine):
    callbacks, kinds, report = record(machine, "nothing")
    assert (callbacks, "segment_alloc" in kinds) == (1, True)
    assert "lays out" not in report


@pytest.mark.parametrize("changed", ["entries", "actions"])
def test_other_trace_entries_leave_the_blocks(machine, changed):
    _, kinds, report = record(machine, changed)
    assert not [kind for kind in kinds if kind.startswith("segment")]
    assert "lays out its trace entries in a way that is not known" in report


def test_other_callbacks_are_not_registered(machine):
    callbacks, kinds, report = record(machine, "callbacks")
    assert (callbacks, "segment_alloc" in kinds) == (0, True)
    assert "lays out its record-function callbacks in a way that is not known" in report


@pytest.mark.simulator
def test_the_real_layouts_pass_under_a_later_number(torch_machine):
    if torch_machine.environment.name in ("torch-2.3.1", "torch-2.4.1"):
        pytest.skip("this release's slots are known only by its number")
    (packages,) = torch_machine.environment.as_library().values()
    real = torch_machine.folder / packages / "torch"
    later = torch_machine.folder / "later" / "torch"
    later.mkdir(parents=True)
    for each in real.parent.iterdir():
        if each != real:
            (later.parent / each.name).symlink_to(each)
    for each in real.iterdir():
        if each.name not in ("version.py", "__pycache__"):
            (later / each.name).symlink_to(each)
    version = (real / "version.py").read_text()
    (later / "version.py").write_text(version.replace("__version__ = '2.", "__version__ = '9."))

    printed = torch_machine.python(TRAINING, env={"PYTHONPATH": str(later.parent)}).stdout.split()
    assert printed[0].startswith("9.")
    (process,) = torch_machine.report_json("explain")["processes"]
    assert printed[0] in torch_machine.report("info")
    assert process["steps"] == 3
    assert process["devices"][0]["peak_reserved_bytes"] == int(printed[2])
    assert "lays out" not in torch_machine.report("explain", "--full")

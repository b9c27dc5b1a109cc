"""The shim steps down, and says so, where it does not know TensorFlow's allocator."""

import sys

import pytest

from harness.paths import CMAKE_BUILD, built

RUN = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).Run(int(sys.argv[2]))"


@pytest.mark.parametrize(
    ("shows_regions", "kinds", "caveat"),
    [
        (1, "segment_alloc alloc oom free_requested free_completed segment_free", "are not known"),
        (0, "oom", "takes its regions unseen"),
    ],
)
def test_nothing_is_guessed(machine, shows_regions, kinds, caveat):
    library = built(CMAKE_BUILD / "tests" / "frameworks" / "libunknown_bfc.so")
    machine.run([sys.executable, "-c", RUN, library, str(shows_regions)])
    events = machine.report_json("history")["events"]
    assert [event["kind"] for event in events] == kinds.split()
    assert caveat in " ".join(machine.report("info").split())

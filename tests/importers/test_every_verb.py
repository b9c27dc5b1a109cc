"""Every verb on other tools' real files claims nothing that they did not measure."""

import csv
import io
import json
import subprocess

import pytest

from harness import Machine
from harness.paths import REPORT, ROOT, TOOLCHAIN, built

DATA = ROOT.parent / "shared" / "data"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason=f"{DATA} is missing")

SNAPSHOT = "torch-snapshots/complete_trace_tiny.pickle"
NO_TRACE = "torch-snapshots/private_pools_vllm.pickle"
POLLED = "nvidia-smi/smi_v100s.csv"
UNKNOWN_OOM = "stormlog/v3_mockcuda/rank1.csv"
HOST_ONLY = "stormlog/killed/sigkill_with_phases"
GROUPINGS = ("line", "stack", "library", "category", "phase", "module", "op", "tensor")
REPORTS = [
    ["explain", "--full"],
    *([verb] for verb in ("explain", "info", "verify", "segments", "leaks", "steps", "whatif")),
    ["history", "--last", "5"],
    *(["top", "--by", by] for by in GROUPINGS),
]


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path, gpu=None)


@pytest.mark.parametrize("name", [SNAPSHOT, NO_TRACE, POLLED, UNKNOWN_OOM, HOST_ONLY])
def test_reports_say_nothing_that_the_file_cannot_tell(machine, name):
    for words in REPORTS:
        if (name, words) == (HOST_ONLY, ["steps"]):
            machine.report("steps", DATA / name, status=1)
            continue
        text = machine.report(*words, DATA / name)
        assert all(len(line) <= 80 or "/" in line for line in text.splitlines()), words
        for claim in ("recorded ending", "none lost", "EiB", "=unknown"):
            assert claim not in " ".join(text.split()), words
        assert str(2**64 - 1) not in json.dumps(machine.report_json(*words, DATA / name)), words


@pytest.mark.parametrize("name", [SNAPSHOT, POLLED, UNKNOWN_OOM])
def test_a_packed_and_renamed_file_reads_the_same(machine, name):
    def processes(path):
        return machine.report_json(path)["processes"]

    plain = (DATA / name).read_bytes()
    for program in ("gzip", TOOLCHAIN / "bin" / "zstd"):
        # In two frames, as a log that was appended to.
        halves = (plain[: len(plain) // 2], plain[len(plain) // 2 :])
        packed = b"".join(subprocess.check_output([program, "-c"], input=half) for half in halves)
        (machine.folder / "renamed.txt").write_bytes(packed)
        assert processes("renamed.txt") == processes(DATA / name)


def test_a_log_of_host_memory_has_no_gpu_figures(machine):
    path = DATA / HOST_ONLY
    assert machine.report(path).startswith("Only host memory was watched, but pid 13397 was killed")
    assert "GPU memory was not measured" in machine.report("top", path)
    assert machine.report_json("info", path)["jobs"][0]["processes"][0]["allocator_ooms"] is None
    table = machine.report("export", "-f", "csv", "--table", "steps", path)
    steps = list(csv.DictReader(io.StringIO(table)))
    assert len(steps) >= 3
    assert {cell for row in steps for key, cell in row.items() if key.endswith("_bytes")} == {""}


def test_an_oom_of_unknown_size_is_not_judged_oversized(machine):
    report = machine.report_json(DATA / UNKNOWN_OOM)
    assert report["processes"][0]["ooms"][0]["requested_bytes"] is None
    assert (report["verdict"]["cause"], report["verdict"]["shortfall_bytes"]) == ("unknown", None)


@pytest.mark.parametrize("form", ["torch-snapshot", "pprof", "folded"])
@pytest.mark.parametrize("name", [POLLED, UNKNOWN_OOM, HOST_ONLY])
def test_totals_are_not_exported_as_allocations(machine, form, name):
    command = [built(REPORT), "export", "-f", form, "-o", "out", DATA / name]
    assert "has totals only" in machine.run(command, shim=False, status=1).stderr
    assert not (machine.folder / "out").exists()


def test_a_long_function_name_does_not_hide_the_line(machine):
    text = machine.report(DATA / "torch-snapshots/complete_trace_annotated.pickle", "--full")
    rows = [line for line in text.splitlines() if "%" in line and "adam_forward" in line]
    assert any("..." in row for row in rows)
    assert all("adam_forward.py:" in row for row in rows)


def test_a_packed_file_cut_within_its_first_block_is_not_called_empty(machine):
    packed = subprocess.check_output([TOOLCHAIN / "bin" / "zstd", "-c", DATA / SNAPSHOT])
    (machine.folder / "cut").write_bytes(packed[:500])
    assert "ends before" in machine.run([built(REPORT), "cut"], shim=False, status=1).stderr

"""Kills the recorder, plants bugs in it to see them caught, and runs it under ThreadSanitizer."""

import json
import os
import shutil
import subprocess
from typing import NamedTuple

import pytest

from harness.cache import run_tool
from harness.paths import CMAKE_BUILD, ROOT, TOOLCHAIN, binutil, built

PROGRAMS = CMAKE_BUILD / "tests" / "recorder"


def kill(writer, folder, times):
    command = [built(PROGRAMS / "recorder_killer"), writer, folder / "run", str(times)]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize("times", [200, pytest.param(10_000, marks=pytest.mark.long)])
def test_kills_lose_and_invent_nothing(times, tmp_path):
    result = kill(built(PROGRAMS / "recorder_writer"), tmp_path, times)
    assert result.returncode == 0, result.stdout
    moments = json.loads(result.stdout)
    print(moments)
    assert moments["trimmed"] > times / 5
    assert moments["mid_file"] > 0
    assert moments["finishing"] > 0


class Bug(NamedTuple):
    file: str
    right: str
    wrong: str
    needs_a_stall: bool = False


# No bug, but what a busy machine does now and then: a writer loses its CPU in mid-record.
STALL = Bug(
    "writer.h",
    "  put(time_ns);\n",
    """const timespec pause = {0, 30'000'000};
       if (sequence % 20'000 == 0) nanosleep(&pause, nullptr);
       put(time_ns);""",
)


BUGS = {
    # The loop widens a gap of a few instructions, so that it takes few kills to hit.
    "commit before payload": Bug(
        "writer.h",
        "  put(sequence);\n",
        """std::atomic_ref(*chunk).store(
               format::CommitWord(writer.length + format::RecordSize(shape), sum));
           for (volatile int dawdle = 100; dawdle > 0;) dawdle = dawdle - 1;
           put(sequence);""",
    ),
    "live file removed before sealing": Bug(
        "sealer.cc",
        "  ring_.WaitOutWriters(segment);\n",
        """ring_.WaitOutWriters(segment);
           unlink(SegmentPath(placement_.spool, segment, format::kLiveSuffix).c_str());""",
    ),
    "no waiting out of claims": Bug(
        "ring.cc", "while (claim % 2 != 0 &&", "while (false &&", needs_a_stall=True
    ),
    "oldest dropped before the checkpoint": Bug(
        "archive.cc",
        "  if (!MakeInOwnFolder(placement_.spool)) return false;\n",
        "while (files_.count != 0) DropOldest();",
    ),
    "no generation check": Bug(
        "writer.h",
        "if (ticket >> kGenerationShift ==",
        "if (true || ticket >> kGenerationShift ==",
    ),
}


def writer_with(bugs, folder):
    """Builds the writer with patched copies of files, which hide the originals."""
    (folder / "recorder").mkdir()
    for bug in bugs:
        source = (ROOT / "recorder" / bug.file).read_text()
        assert source.count(bug.right) == 1, "the source has changed: plant this bug anew"
        (folder / "recorder" / bug.file).write_text(source.replace(bug.right, bug.wrong))
    units = list(folder.glob("recorder/*.cc"))
    if (folder / "recorder/writer.h").exists():
        units = [ROOT / "tests/recorder/writer_main.cc", *(units or [ROOT / "recorder/ring.cc"])]
    else:
        units.append(built(PROGRAMS / "CMakeFiles/recorder_writer.dir/writer_main.cc.o"))
    libraries = [CMAKE_BUILD / "recorder/libvramshim_recorder.a", TOOLCHAIN / "lib/libzstd.a"]
    flags = ["-std=c++20", "-O1", "-w", "-pthread", f"-I{folder}", f"-I{ROOT}"]
    run_tool([binutil("g++"), *flags, *units, *libraries, "-lrt", "-o", folder / "writer"])
    return folder / "writer"


@pytest.mark.parametrize("name", BUGS)
def test_kills_find_a_planted_bug(name, tmp_path):
    bugs = [BUGS[name], STALL] if BUGS[name].needs_a_stall else [BUGS[name]]
    # The killer stops at the first fault, so a high limit only guards against bad luck.
    result = kill(writer_with(bugs, tmp_path), tmp_path, 2000)
    print(result.stdout)
    assert result.returncode == 1
    assert result.stdout.startswith("kill ")


def test_a_writer_that_stalls_in_a_record_loses_nothing(tmp_path):
    result = kill(writer_with([STALL], tmp_path), tmp_path, 15)
    assert result.returncode == 0, result.stdout


def test_threads_do_not_race(tmp_path):
    # ThreadSanitizer's fixed address ranges clash with the widest address randomisation.
    fixed_addresses = ["setarch", "--addr-no-randomize"]
    if not shutil.which("setarch") or subprocess.run([*fixed_addresses, "true"]).returncode != 0:
        fixed_addresses = []
    result = subprocess.run(
        [*fixed_addresses, built(PROGRAMS / "recorder_racer"), tmp_path],
        env={**os.environ, "TSAN_OPTIONS": "halt_on_error=1"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert (result.returncode, result.stderr) == (0, "")
    (recording,) = (tmp_path / "out").rglob("*.vseg")
    assert recording.name != "0000000000.vseg", "the run was too short to trim"

"""Names and lines for native frames, wherever the binary and its debug information have gone."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from native_jobs import marked_line, place, program, stacks

from harness import MIB
from harness.paths import binutil

GROW = [
    ("solver::Reserve", marked_line("solver.cc", "reserve"), True),
    ("solver::Grid<float>::Grow", marked_line("solver.cc", "grow"), False),
    ("main", marked_line("solver.cc", "main"), False),
]


def tool(name, *arguments):
    return subprocess.run(
        [binutil(name), *arguments], check=True, capture_output=True, text=True
    ).stdout


def record(machine, name="solver"):
    """Runs a copy of the program, and returns its path."""
    copy = Path(shutil.copy(program(name), machine.folder / "solver"))
    machine.run([copy])
    return copy


def grow_frames(machine, *options):
    """Those of the program's own source."""
    return [
        (frame["function"], place(frame), frame["inlined"])
        for frame in stacks(machine, *options)[16]
        if frame["file"].endswith("solver.cc")
    ]


def build_id(binary):
    return re.search(r"Build ID: (\w+)", tool("readelf", "--notes", binary))[1]


def test_sites_of_a_program_with_no_python(machine):
    record(machine)
    assert grow_frames(machine) == GROW
    lambda_frames = [place(frame) for frame in stacks(machine)[8]]
    assert marked_line("solver.cc", "lambda") in lambda_frames
    holders = machine.report_json("top", "--at", "end")["devices"][0]["holders"]
    assert [(place(holder["site"]), holder["bytes"]) for holder in holders] == [
        (marked_line("solver.cc", "reserve"), 24 * MIB),
        (marked_line("solver.cc", "scratch"), 2 * MIB),
    ]
    assert f"solver.cc:{GROW[0][1][1]} in solver::Reserve" in machine.report("top")


def test_a_symbol_table_alone_gives_functions(machine):
    tool("strip", "--strip-debug", binary := record(machine))
    frames = {frame["function"]: frame for frame in stacks(machine)[16]}
    assert place(frames["solver::Grid<float>::Grow"]) == (binary.name, None)


@pytest.mark.parametrize("fate", ["removed", "stripped", "rebuilt", "cut short", "a pipe"])
def test_without_the_binary_there_are_offsets(machine, fate):
    binary = record(machine)
    before = [frame["address"] for frame in stacks(machine)[16] if not frame["inlined"]]
    if fate == "stripped":
        tool("strip", binary)
    elif fate == "cut short":
        os.truncate(binary, 2000)
    else:
        binary.unlink()
    if fate == "rebuilt":
        shutil.copy(program("odd_stacks"), binary)
    elif fate == "a pipe":
        os.mkfifo(binary)
    after = stacks(machine)[16]
    assert [frame["address"] for frame in after if not frame["inlined"]] == before
    own = [frame for frame in after if frame["module"] == str(binary)]
    assert {(frame["function"], frame["line"]) for frame in own} == {(None, None)}
    assert f"solver+{own[0]['address']:#x}" in machine.report("top")


@pytest.mark.parametrize("name", ["solver", "solver_without_id"])
@pytest.mark.parametrize("folder", [".", ".debug"])
def test_a_debug_link_is_followed_and_checked(machine, name, folder):
    binary, debug = machine.folder / "solver", machine.folder / folder / "solver.dbg"
    debug.parent.mkdir(exist_ok=True)
    tool("objcopy", "--only-keep-debug", "--compress-debug-sections", program(name), debug)
    tool("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program(name), binary)
    machine.run([binary])
    assert grow_frames(machine) == GROW
    other = {"solver": "solver_without_id", "solver_without_id": "solver"}[name]
    shutil.copy(program(other), debug)
    assert grow_frames(machine) == []


@pytest.mark.parametrize("layout", ["{name}", "{name}.debug", "{path}", ".build-id/{id}.debug"])
def test_the_symbols_option(machine, layout):
    binary, folder = record(machine), machine.folder / "symbols"
    digits = build_id(binary)
    kept = folder / layout.format(
        name=binary.name, path=binary.relative_to("/"), id=f"{digits[:2]}/{digits[2:]}"
    )
    kept.parent.mkdir(parents=True)
    tool("objcopy", *(["--only-keep-debug"] if kept.suffix else []), binary, kept)
    binary.unlink()
    assert grow_frames(machine) == []
    assert grow_frames(machine, "--symbols", machine.folder, "--symbols", folder) == GROW


def test_a_missing_symbols_folder_is_an_error(machine):
    record(machine)
    assert machine.report("top", "--symbols", "nowhere", status=1) == ""


def test_a_binary_with_no_build_id_must_be_untouched(machine):
    binary = record(machine, "solver_without_id")
    assert grow_frames(machine) == GROW
    os.utime(binary, (0, binary.stat().st_mtime + 5))
    assert grow_frames(machine) == []


def test_a_redacted_bundle_is_given_no_symbols(machine):
    record(machine)
    machine.report("diagnose", "-o", "plain")
    machine.report("diagnose", "--redact", "-o", "redacted")
    assert grow_frames(machine, "plain") == GROW
    assert grow_frames(machine, "redacted", "--symbols", machine.folder) == []

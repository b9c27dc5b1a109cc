"""What -o writes to, what it leaves alone, and who can read the result."""

import csv
import json
import os
import shlex
import stat
import tarfile

import pytest
from recordings import Script

from harness.paths import REPORT, built

EXPORTS = ["torch-snapshot", "perfetto", "pprof", "folded", "svg", "png"]
EXPORTS += ["csv", "jsonl", "stormlog", "vram"]
VERBS = ["explain", "info", "top", "leaks", "steps", "ranks", "segments", "history", "whatif"]
VERBS += ["diff --at peak --at end", "check", "watch", "html", "diagnose", "verify"]
VERBS += ["prune --dry-run", "doctor", *(f"export -f {name}" for name in EXPORTS)]
WITNESS = b"vramshim witness 1\nsignal=9\n"


@pytest.fixture
def job(machine):
    Script(job="job").train().record(machine.recordings)
    return machine


def shell(machine, script, status=0):
    """In the script, `report` is the reader."""
    reader = shlex.quote(str(built(REPORT)))
    prelude = f'umask 022; report() {{ {reader} "$@"; }}; '
    return machine.run(["bash", "-c", prelude + script], shim=False, status=status)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("redirection", [">>", ">"])
@pytest.mark.parametrize(
    "name", ["/dev/stderr", "/dev/fd/2", "/proc/self/fd/2", "/dev/fd/5", "link", "job.txt", "twin"]
)
def test_a_log_keeps_what_came_before_and_after(job, name, redirection):
    (job.folder / "link").symlink_to("/dev/stderr")
    log = job.folder / "job.txt"
    log.touch()
    os.link(log, job.folder / "twin")
    shell(job, f"exec 2{redirection}job.txt 5>&2; echo one >&2; report -o {name}; echo two >&2")
    assert log.read_text() == f"one\n{job.report()}two\n"


@pytest.mark.parametrize("verb", [verb for verb in VERBS if verb != "doctor"])
def test_every_verb_adds_to_a_descriptor(job, verb):
    log = job.folder / "slurm.out"
    log.write_text("before\n")
    shell(job, f"report {verb} recordings -o /dev/stderr 2>>slurm.out")
    assert log.read_bytes().startswith(b"before\n")
    assert len(log.read_bytes()) > 50


def test_another_process_keeps_its_file(job):
    path = job.folder / "notes"
    with path.open("a", buffering=1) as notes:
        notes.write("one\n")
        refused = shell(job, "report -o notes", status=1).stderr
        assert f"process {os.getpid()} is writing" in refused
        job.report("-o", f"/proc/{os.getpid()}/fd/{notes.fileno()}")
        notes.write("two\n")
    assert path.read_text() == f"one\n{job.report()}two\n"


def test_a_descriptor_that_is_closed_or_only_read_is_refused(job):
    (job.folder / "data").write_text("kept")
    for script in ("report -o /dev/stdin <data", "report -o /dev/fd/9"):
        assert "cannot be written" in shell(job, script, status=1).stderr
    assert (job.folder / "data").read_text() == "kept"


@pytest.mark.parametrize("name", ["slurm-7.out", "slurm-7.err", "train.log", "a.log.1", "job.o41"])
def test_a_finished_log_is_added_to_or_left_alone(job, name):
    log = job.folder / name
    log.write_text("before\n")
    for verb in ("html", "diagnose", "--json", "export -f png"):
        assert "is a log" in shell(job, f"report {verb} -o {name}", status=1).stderr
    job.report("-o", name)
    assert log.read_text() == f"before\n{job.report()}"


def test_watch_goes_on_with_its_own_table_and_no_other(job):
    shell(job, "report watch recordings -o memory.csv")
    once = list(csv.DictReader((job.folder / "memory.csv").open()))
    shell(job, "report watch recordings -o memory.csv")
    twice = list(csv.DictReader((job.folder / "memory.csv").open()))
    assert twice[: len(once)] == once != []
    assert [row["kind"] for row in twice] == [row["kind"] for row in once] * 2

    (job.folder / "gpu.csv").write_text("timestamp, memory.used\n")
    assert "never overwritten" in shell(job, "report watch recordings -o gpu.csv", 1).stderr
    assert (job.folder / "gpu.csv").read_text() == "timestamp, memory.used\n"
    shell(job, "report watch absent -o new.csv", status=1)
    assert not (job.folder / "new.csv").exists()


@pytest.mark.parametrize("verb", VERBS)
def test_no_verb_touches_a_witness_or_a_recording(job, verb):
    (recording,) = job.recordings.rglob("*.vseg")
    witness = job.recordings / "job" / "node1-7.witness"
    witness.write_bytes(WITNESS)
    os.link(witness, job.folder / "hard")
    (job.folder / "soft").symlink_to(witness)
    (job.folder / "damaged").write_bytes(recording.read_bytes()[:20])
    before = {path: path.read_bytes() for path in (recording, witness, job.folder / "damaged")}
    for target in (witness, "hard", "soft", "damaged", f"/dev/fd/3 3>>{recording}"):
        assert "never overwritten" in shell(job, f"report {verb} -o {target}", status=1).stderr
    assert {path: path.read_bytes() for path in before} == before


def test_only_a_bundle_replaces_a_bundle_and_never_the_one_it_reads(job):
    shell(job, "report diagnose -o b && report diagnose -o b")
    before = (job.folder / "b").read_bytes()
    for words in ("html -o b", "diagnose b -o b", "diagnose b -o /dev/fd/3 3>>b"):
        assert "never overwritten" in shell(job, f"report {words}", status=1).stderr
    assert (job.folder / "b").read_bytes() == before


@pytest.mark.parametrize(
    ("words", "ending"),
    [
        ("diagnose -o x.zip", ".tar.gz"),
        ("diagnose -o x.TAR", ".tar.gz"),
        ("diagnose -o x.tar.zst", ".tar.gz"),
        ("diagnose --json -o x.json", ".tar.gz"),
        ("diagnose -o x.json.gz", ".tar.gz"),
        ("diagnose -o to-zip", ".tar.gz"),
        ("html -o x.pdf", ".html"),
        ("html -o x.txt", ".html"),
        ("-o x.html", ".txt"),
        ("steps -o x.csv", ".txt"),
        ("top --json -o x.yaml", ".json"),
        ("-o train.py", ".txt"),
        ("-o new.witness", ".txt"),
        ("-o new.vseg", ".txt"),
        ("watch recordings -o x.json", ".txt"),
        ("watch recordings -f csv -o x.jsonl", ".csv"),
        ("export -f png -o x.svg", ".png"),
        ("export -f svg -o x.png", ".svg"),
        ("export -f csv -o x.csv.gz", ".csv"),
        ("export -f jsonl -o x.json", ".jsonl"),
        ("export -f perfetto -o x.json", ".pftrace"),
        ("export -f pprof -o x.tar.gz", ".pb.gz"),
        ("export -f torch-snapshot -o x.html", ".pickle"),
        ("export -f folded -o x.svg", ".folded"),
        ("export -f stormlog -o x.csv", ".stormlog"),
        ("export -f vram -o x.csv", ".vram"),
    ],
)
def test_a_name_that_promises_another_format_is_refused(job, words, ending):
    (job.folder / "to-zip").symlink_to("x.zip")
    before = set(job.folder.iterdir())
    assert f"ends in {ending}" in shell(job, f"report {words}", status=1).stderr
    assert set(job.folder.iterdir()) == before


def test_a_report_named_as_json_is_json(job):
    job.report("top", "-o", "top.JSON")
    assert json.loads((job.folder / "top.JSON").read_text()) == job.report_json("top")


def test_a_link_to_a_file_that_is_not_there_yet_is_followed(job):
    (job.folder / "latest").symlink_to("report.txt")
    job.report("-o", "latest")
    assert (job.folder / "report.txt").read_text() == job.report()


def test_pages_and_bundles_are_for_their_owner_alone(job):
    shell(job, "touch old.html; report html -o old.html; report html -o new.html")
    shell(job, "report html >sent.html; report diagnose; report diagnose -o - >sent.tgz")
    shell(job, "report -o report.txt; report html >job.out 2>&1")
    for name in ("old.html", "new.html", "sent.html", "vramshim-job.tar.gz", "sent.tgz"):
        assert mode(job.folder / name) == 0o600, name
    assert mode(job.folder / "report.txt") == mode(job.folder / "job.out") == 0o644
    with tarfile.open(job.folder / "sent.tgz") as archive:
        assert {member.mode for member in archive} == {0o600}

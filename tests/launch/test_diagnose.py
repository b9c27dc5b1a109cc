"""Bundles: what is in them, what is not, and opening them."""

import gzip
import json
import os
import pickle
import signal

import pytest
from launch_jobs import job, launch, only_process, until_paused

from harness import MIB, finish
from harness.paths import REPORT
from reader.bundles import members, repack, unzstd
from reader.recordings import BASE, Script

SECRETS = (
    b"quenya",
    b"mordor",
    b"barad.example",
    b"10.20.30.40",
    b"gandalf",
    b"/home/",
    b"ringfit",
)


def figures(explanation):
    keys = ("ending", "exit_code", "signal", "events", "lost_events", "exact", "steps", "rank")
    peaks = ("allocated_bytes", "reserved_bytes", "driver_bytes", "peak_allocated_bytes")
    return [
        ([p[k] for k in keys], [d[k] for d in p["devices"] for k in peaks], len(p["ooms"]))
        for p in explanation["processes"]
    ]


@pytest.fixture
def crash(machine):
    """Rank 0 has two OOMs and exits, and rank 1 is killed."""
    for rank, status in enumerate((1, None)):
        facts = {
            "job": "mordor1-77-ab",
            "rank": rank,
            "user": "quenya",
            "host": f"mordor{rank + 1}.barad.example.org",
            "cwd": "/scratch/Quenya/ringfit",
            "command": "python /home/gandalf/t.py --master-addr 10.20.30.40",
            "version.torch": "2.9.0",
        }
        script = Script(**facts).train("/home/quenya/ringfit/train.py", "quenya_step")
        if rank == 0:
            script.run_out("/home/gandalf/lib.py").do("alloc", BASE + 60 * MIB, MIB).run_out()
        script.record(machine.recordings, "mordor1-77-ab", status=status)
    return machine


def test_a_bundle_holds_it_all_and_tar_opens_it(crash):
    printed = crash.report_json("diagnose", status=2)
    assert printed["path"] == "vramshim-mordor1-77-ab.tar.gz"
    files = members(crash.folder / printed["path"])
    manifest = json.loads(files.pop("manifest.json"))
    assert {f["name"]: f["bytes"] for f in manifest["files"]} == {
        k: len(v) for k, v in files.items()
    }
    assert (manifest["memory_risk"], manifest["versions"]["torch"]) == (True, ["2.9.0"])
    assert figures(json.loads(files["summary.json"])) == figures(crash.report_json())
    assert files["timeline.csv"].count(b"\n") > 2
    allocated = []
    for oom in manifest["ooms"]:
        snapshot = pickle.loads(files[oom["file"]])
        assert snapshot["device_traces"][0][-1]["action"] == "oom"
        allocated.append(snapshot["segments"][0]["allocated_size"])
    assert allocated == [30 * MIB, 31 * MIB]

    crash.run(["tar", "-xzf", printed["path"]], shim=False)
    assert figures(crash.report_json("vramshim-mordor1-77-ab")) == figures(crash.report_json())
    again = crash.report_json("diagnose", "--max-snapshots=1", status=2)
    assert again["path"] == "vramshim-mordor1-77-ab-2.tar.gz"
    assert [oom["file"] is not None for oom in again["ooms"]] == [False, True]


def test_verbs_open_a_bundle_and_leave_nothing_behind(crash):
    crash.report("diagnose", "-o", "b", status=2)
    scratch = crash.folder / "tmp"
    scratch.mkdir()
    for words in (
        "explain",
        "info",
        "top",
        "segments",
        "history",
        "verify",
        "watch",
        "export -f csv",
    ):
        result = crash.run([REPORT, *words.split(), "b"], shim=False, env={"TMPDIR": str(scratch)})
        assert result.stdout
    assert crash.report("history", "b", "--rank=0") == crash.report("history", "--rank=0")
    assert figures(crash.report_json("b")) == figures(crash.report_json())
    assert not list(scratch.iterdir())


def test_redaction_reaches_into_every_file(crash):
    crash.report("diagnose", "-o", "plain", status=2)
    crash.report("diagnose", "--redact", "--redact-word=ringfit", status=2)
    (redacted,) = crash.folder.glob("vramshim-*.tar.gz")

    def found(path):
        contents = [gzip.decompress(path.read_bytes()), *map(unzstd, members(path).values())]
        everything = b"".join([path.name.encode(), *contents]).lower()
        return [secret for secret in SECRETS if secret in everything]

    # The search does see into a sealed file.
    assert b"gandalf" in unzstd(
        members(crash.folder / "plain")["recording/process-0/0000000000.vseg"]
    )
    assert found(crash.folder / "plain") == list(SECRETS)
    assert found(redacted) == []
    assert figures(crash.report_json(redacted)) == figures(crash.report_json())
    assert "~/word1/train.py" in crash.report("top", redacted, "--json")
    processes = crash.report_json("info", redacted)["jobs"][0]["processes"]
    assert [process["facts"]["host"] for process in processes] == ["host1", "host2"]
    crash.report("verify", redacted)


def test_redaction_quotes_no_source(machine):
    source = machine.folder / "train.py"
    source.write_text("load('/data/saruman')\n" * 4)
    Script().train(source).run_out(source).record(machine.recordings, status=1)
    for options, is_quoted in (([], True), (["--redact"], False)):
        machine.report("diagnose", "-o", "b", *options, status=2)
        assert (b"saruman" in gzip.decompress((machine.folder / "b").read_bytes())) == is_quoted


@pytest.mark.parametrize("steps", [100, pytest.param(9000, marks=pytest.mark.long, id="trimmed")])
def test_redaction_changes_no_figure(machine, steps):
    machine.report("sample", "--scenario=killed", f"--steps={steps}", "--max-size=16M")
    machine.report("diagnose", "--redact", "-o", "b", status=None)
    assert figures(machine.report_json("b")) == figures(machine.report_json())
    machine.report("verify", "b")


def test_a_healthy_job_is_no_risk_and_stays_running_in_its_bundle(machine):
    running = until_paused(machine.start(job("take=8 pause"), env={"VRAMSHIM_STAGING": "never"}))
    assert "No memory risk" in machine.report("diagnose", "-o", "b")
    running.kill()
    finish(running, -signal.SIGKILL)
    assert only_process(machine, "b")["ending"] == "running"
    assert machine.report_json("b")["processes"][0]["devices"][0]["driver_bytes"] == 8 * MIB


def test_a_bundle_writes_nothing_outside_its_own_folder(crash):
    crash.report("diagnose", "-o", "b", status=2)
    outside = crash.folder / "outside"
    outside.mkdir()
    strays = {
        "recording/link": "../outside",
        "recording/link/stray": b"x",
        "recording/../stray": b"x",
        "recording/../../stray": b"x",
        "recording/process-0/..": b"x",
    }
    repack(crash.folder / "odd", members(crash.folder / "b") | strays)
    result = crash.run([REPORT, "odd", "--json"], shim=False, env={"TMPDIR": str(outside)})
    assert figures(json.loads(result.stdout)) == figures(crash.report_json())
    assert not list(crash.folder.rglob("stray"))


def test_a_bad_bundle_is_named_with_its_fault(crash):
    crash.report("diagnose", "-o", "b", status=2)
    path = crash.folder / "b"
    whole, files = path.read_bytes(), members(path)

    def complaint():
        return crash.run([REPORT, "b"], shim=False, status=1).stderr

    path.write_bytes(whole[:-4])
    assert "b is a damaged bundle: it is cut short" in complaint()
    path.write_bytes(whole[:-8] + bytes(4) + whole[-4:])
    assert "b cannot be unpacked" in complaint()
    repack(path, files | {"manifest.json": b'{"bundle_version": 2}'})
    assert "bundle of version 2" in complaint()
    repack(path, {"manifest.json": files["manifest.json"]})
    assert "b is a bundle with no recording" in complaint()


def test_dumps_are_capped_but_the_newest_and_strangers_stay(machine):
    dumps = machine.folder / "dumps"

    def fail(*caps):
        words = ["--no-report", "--oom-dump-dir", dumps, *caps, *job("take=8 take=999999 kill")]
        stderr = launch(machine, *words, status=-signal.SIGKILL).stderr
        return os.path.basename(stderr.split()[-1])

    launch(machine, "--oom-dump-dir", dumps, *job("take=8"))
    assert not dumps.exists()
    names = [fail("--oom-dump-count=2") for _ in range(3)]
    assert set(os.listdir(dumps)) == set(names[1:])
    (dumps / "mine.tar.gz").write_text("mine")
    newest = fail("--oom-dump-size=1", "--oom-dump-redact")
    assert set(os.listdir(dumps)) == {newest, "mine.tar.gz"}
    process = only_process(machine, dumps / newest)
    assert (process["signal"], process["facts"]["host"]) == (signal.SIGKILL, "host1")

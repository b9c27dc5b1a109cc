"""What each verb says about recordings whose contents are known."""

import pickle
import pickletools
import shlex

import pytest

from harness import GIB, MIB
from reader.recordings import BASE, Script


@pytest.fixture
def failed(machine):
    source = machine.folder / "train.py"
    source.write_text("setup()\nkept.append(loss)\nscratch()\n    grow()\n")
    Script().train(source).run_out(source).record(machine.recordings, status=1)
    return machine


def test_explain_json_has_the_public_names(failed):
    report = failed.report_json()
    assert report["schema"] == 1
    (process,) = report["processes"]
    assert report["job"]["first_failure"] == {"rank": None, "pid": process["pid"]}
    assert report["verdict"].keys() >= {"cause", "summary", "site"}
    assert report["findings"][0].keys() >= {"kind", "bytes", "site", "evidence", "advice"}
    assert report["findings"][0]["severity"] == "critical"
    expected = {"ending": "exited", "exit_code": 1, "signal": None, "rank": None, "steps": 3}
    assert process.items() >= (expected | {"lost_events": 0, "exact": True}).items()
    now = {"allocated_bytes": 30 * MIB, "reserved_bytes": 100 * MIB, "driver_bytes": 100 * MIB}
    peaks = {"peak_allocated_bytes": 70 * MIB, "peak_reserved_bytes": 100 * MIB}
    assert process["devices"][0].items() >= (now | peaks | {"index": 0}).items()
    (oom,) = process["ooms"]
    request = {"device": 0, "requested_bytes": 60 * MIB, "largest_hole_bytes": 50 * MIB}
    assert oom.items() >= (now | request).items()
    assert oom["stack"] == [{"file": f"{failed.folder}/train.py", "line": 4, "function": "main"}]


def test_explain_shows_the_source_and_a_next_command_that_works(failed):
    text = failed.report("--full")
    for part in ("train.py:4", "grow()", "kept.append(loss)", "73,400,320 bytes", "50.00 MiB"):
        assert part in text
    assert failed.report().split("\nNext")[1] == text.split("\nNext")[1]
    program, *words = shlex.split(text.split("\nNext")[1].replace("\\\n", ""))
    assert program == "vramshim-report"
    assert "at OOM 1" in failed.report(*words)


def test_what_was_not_recorded_is_null_and_every_report_says_so(machine):
    script = Script(**{"layer.allocator": "this build hides its allocator"})
    script.do("driver_alloc", BASE, MIB).record(machine.recordings)
    (device,) = machine.report_json()["processes"][0]["devices"]
    assert (device["allocated_bytes"], device["driver_bytes"]) == (None, MIB)
    for verb in ("explain", "info", "top", "segments", "history", "verify"):
        assert "hides its allocator" in " ".join(machine.report(verb).split()), verb


@pytest.mark.parametrize(
    ("moment", "held"), [("peak", {3: 40, 2: 30}), ("step:2", {2: 20}), ("oom", {2: 30})]
)
def test_top(failed, moment, held):
    (device,) = failed.report_json("top", "--at", moment)["devices"]
    assert {each["site"]["line"]: each["bytes"] / MIB for each in device["holders"]} == held


def test_top_at_an_oom_shows_the_stack_that_failed(failed):
    assert "train.py:4 in main" in failed.report("top", "--at", "oom:1")


def test_segments_draws_holes_and_names_the_pin(failed):
    (device,) = failed.report_json("segments")["devices"]
    blocks = [(each["state"], each["size_bytes"] / MIB) for each in device["segments"][0]["blocks"]]
    assert blocks == [("allocated", 10), ("free", 10)] * 2 + [("allocated", 10), ("free", 50)]
    text = failed.report("segments")
    assert "###+...+###+...+###" + "." * 19 in text
    assert "pinned by train.py:2 and 2 more" in text


@pytest.mark.parametrize(
    ("options", "kinds"),
    [
        ("--kind oom,segment", "segment_alloc oom"),
        ("--kind alloc --min-size 11M", "alloc alloc alloc"),
        ("--step 2 --max-size 10M", "alloc"),
        ("--site train.py:3 --at step:1", "alloc free_requested free_completed step_end"),
        (f"--address {hex(BASE + 25 * MIB)}", "driver_alloc segment_alloc alloc"),
        ("--last 2", "step_end oom"),
        ("-n 1", "driver_alloc"),
        ("--from 1000", ""),
        ("--from step:3 --to oom", "oom"),
    ],
)
def test_history_filters(failed, options, kinds):
    events = failed.report_json("history", *options.split())["events"]
    assert [event["kind"] for event in events] == kinds.split()


def test_a_snapshot_ends_at_its_moment_and_uses_only_the_viewers_opcodes(machine):
    script = Script().train().do("device", 2).segment(GIB, 2 * MIB)
    for _ in range(1000):
        script.do("alloc", GIB, 512).do("free", GIB)
    script.record(machine.recordings)

    def export(*options):
        machine.report("export", "--format", "torch-snapshot", "-o", "s.pickle", *options)
        return (machine.folder / "s.pickle").read_bytes()

    whole = export()
    assert [len(trace) for trace in pickle.loads(whole)["device_traces"]] == [13, 0, 3001]
    assert {opcode.name for opcode, _, _ in pickletools.genops(whole)} <= {
        *("PROTO", "STOP", "MARK", "NEWTRUE", "NEWFALSE", "BININT", "BININT1", "LONG1", "TUPLE2"),
        *("BINUNICODE", "EMPTY_LIST", "EMPTY_DICT", "APPENDS", "SETITEMS"),
        *("LONG_BINPUT", "BINGET", "LONG_BINGET"),
    }
    peak = pickle.loads(export("--at", "peak"))
    assert peak["device_traces"][0][-1]["size"] == 40 * MIB
    assert [(each["address"], each["allocated_size"]) for each in peak["segments"]] == [
        (BASE, 70 * MIB)
    ]


def test_a_kill_is_not_damage_but_a_flipped_bit_is(machine):
    Script().train().record(machine.recordings, "killed", status=None)
    assert machine.report_json("verify")["processes"][0]["ending"] == "killed"
    (file,) = Script().train().record(machine.recordings, "whole").iterdir()
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)
    assert file.name in machine.report("verify", status=1)
    assert machine.report_json("verify", "--job", "killed")["intact"]


def test_the_last_moment_is_collected_from_the_nodes_memory(machine):
    Script().train().do("flush").run_out().record(machine.recordings, status=None)
    (process,) = machine.report_json()["processes"]
    assert (len(process["ooms"]), process["exact"]) == (1, True)
    assert list(machine.recordings.rglob("*.live.vseg"))


def test_prune_keeps_the_newest_failure_and_what_is_not_ours(machine):
    for job, status in [("old-failure", 1), ("new-failure", 1), ("healthy", 0)]:
        folder = Script().train().record(machine.recordings, job, status=status)
    (folder / "notes.txt").write_text("mine")

    def fates(*options):
        (result,) = machine.report_json("prune", *options)["folders"]
        return {job["name"]: job["fate"] for job in result["jobs"]}

    assert set(fates().values()) == {"kept", "kept_newest_failure"}
    total = sum(file.stat().st_size for file in machine.recordings.rglob("*.vseg"))
    planned = fates("--max-total", str(total - 1), "--dry-run")
    assert (planned["healthy"], planned["old-failure"]) == ("would_remove", "kept")
    assert len(machine.report_json("info")["jobs"]) == 3
    assert "still over the limit" in machine.report("prune", "--max-total", "0")
    assert [job["id"] for job in machine.report_json("info")["jobs"]] == ["new-failure"]
    assert (folder / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(("error", "is_retry"), [(2, True), (801, False)])
def test_only_a_lack_of_memory_counts_as_a_retry(machine, error, is_retry):
    script = Script().train()
    for number in range(12):
        script.do("driver_error", 20 * MIB, error).segment(BASE + (8 + number) * GIB, 20 * MIB)
    script.record(machine.recordings)
    kinds = [finding["kind"] for finding in machine.report_json()["findings"]]
    assert ("allocator_retries" in kinds) == is_retry


def test_a_failure_to_pin_host_memory_is_not_put_on_a_gpu(machine):
    host, pinned = 254, 7
    script = Script().train().at("train.py", 9).do("device", host)
    script.do("driver_failure", 900 * MIB, pinned).record(machine.recordings, status=1)
    assert machine.report_json()["verdict"]["cause"] == "host_memory"
    assert "900.0 MiB of pinned host memory" in machine.report()
    for words in (["explain"], ["--full"], ["top", "--at", "oom"], ["segments"], ["history"]):
        assert f"GPU {host}" not in machine.report(*words)
        assert f": {host}," not in machine.report(*words, "--json")

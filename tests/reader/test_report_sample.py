"""Made-up jobs read as the scenario that was asked for."""

import time

import pytest

from harness import GIB
from harness.paths import REPORT, built


def sample(machine, scenario, *options):
    written = machine.report_json("sample", "--scenario", scenario, *options)
    report = machine.report_json(written["path"])
    for process in report["processes"]:
        # Exact includes that the totals matched those of the made-up allocator.
        assert (process["exact"], process["lost_events"]) == (True, 0)
    return written, report


def test_a_leak_fails_one_rank_first_and_the_others_are_killed(machine):
    written, report = sample(machine, "leak", "--steps", "20", "--ranks", "3", "--seed", "2")
    assert report["job"]["first_failure"]["rank"] == written["failed_rank"] == 2
    assert [each["ending"] for each in report["processes"]] == ["killed", "killed", "exited"]
    assert [len(each["ooms"]) for each in report["processes"]] == [0, 0, 1]
    assert {each["steps"] for each in report["processes"]} == {written["steps"]}
    assert 19 <= written["steps"] <= 21
    assert report["verdict"]["summary"].endswith("filled the GPU.")  # The job has no cap.
    largest = machine.report("top", "--at", "oom", "-n", "1")
    assert "train.py:88 in compute_loss" in largest


@pytest.mark.parametrize("steps", [1, 2, 12, 30, 36, 50])
def test_only_one_rank_runs_out_however_large_the_leak(machine, steps):
    machine.report("sample", "--steps", str(steps), "--ranks", "2")
    (job,) = machine.report_json("info")["jobs"]
    assert [(each["rank"], each["allocator_ooms"]) for each in job["processes"]] == [(0, 0), (1, 1)]


def test_fragmentation_has_enough_free_cache_but_no_hole(machine):
    _, report = sample(machine, "fragmentation", "--steps", "3")
    (process,) = report["processes"]
    (oom,) = process["ooms"]
    assert (process["rank"], process["exit_code"], process["steps"]) == (None, 1, 3)
    free_cache = oom["reserved_bytes"] - oom["allocated_bytes"]
    assert oom["largest_hole_bytes"] < oom["requested_bytes"] < free_cache


def test_a_killed_job_has_no_oom_and_is_not_damaged(machine):
    _, report = sample(machine, "killed", "--steps", "3", "--ranks", "2")
    assert report["job"]["first_failure"]["rank"] == 1
    assert [(each["ending"], each["ooms"]) for each in report["processes"]] == [("killed", [])] * 2
    machine.report("verify")


def test_a_healthy_job_lies_in_the_past_and_says_that_it_is_made_up(machine):
    _, report = sample(machine, "healthy", "--steps", "50")
    (process,) = report["processes"]
    assert (process["exit_code"], process["steps"]) == (0, 50)
    assert report["verdict"]["cause"] == "none"
    assert 30 * GIB < process["devices"][0]["peak_allocated_bytes"] < 48 * GIB
    (last,) = machine.report_json("history", "--last", "1")["events"]
    assert 100 < last["seconds"] < 120
    (job,) = machine.report_json("info")["jobs"]
    assert job["processes"][0]["start_unix_ns"] / 1e9 + last["seconds"] < time.time()
    for verb in (["explain"], ["info"], ["top"], ["segments"], ["history", "-n", "1"]):
        assert "Made up by: vramshim-report sample --scenario healthy" in machine.report(*verb)


def test_the_seed_decides_the_events(machine):
    def events(seed):
        path = machine.report_json("sample", "--steps", "2", "--seed", str(seed))["path"]
        found = machine.report_json("history", path)["events"]
        return [(each["kind"], each["seconds"], each["address"], each["site"]) for each in found]

    assert events(4) == events(4) != events(5)


def test_the_folder_may_be_an_operand_or_follow_o(machine):
    for words in (["here"], ["-o", "here"]):
        assert "here/sample-leak-" in machine.report("sample", "--steps", "1", *words)
    assert len(list((machine.folder / "here").iterdir())) == 2


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--ranks", "0"], "--ranks takes a number from 1"),
        (["--scenario", "flood"], "fragmentation"),
        (["--max-size", "1M"], "at least 16"),
        (["one", "two"], "Name only one"),
        (["file/below"], "No recording can be written in file/below"),
    ],
)
def test_a_bad_request_writes_nothing(machine, words, complaint):
    (machine.folder / "file").touch()
    result = machine.run([built(REPORT), "sample", *words], shim=False, status=1)
    assert complaint in result.stderr
    assert not list(machine.folder.rglob("sample-*"))

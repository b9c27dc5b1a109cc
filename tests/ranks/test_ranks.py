"""The `ranks` verb and the cache, on made-up and scripted jobs."""

import json
import os
import shutil

import pytest

from harness import MIB, Machine
from harness.paths import REPORT
from launch.launch_jobs import flat
from reader.recordings import BASE, Script

RANKS = 40
SECOND = 10**9


@pytest.fixture(scope="module")
def made_up(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("ranks"), gpu=None)
    job = machine.report_json("sample", "--ranks", str(RANKS), "--steps", "20", "--seed", "5")
    assert job["failed_rank"] != 0
    return job


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path, gpu=None)


def stamps(folder):
    return {file: (file.stat().st_ino, file.stat().st_size) for file in folder.rglob("*")}


def test_many_ranks_fit_one_screen_and_the_culprit_has_a_row(machine, made_up):
    lines = machine.report("ranks", made_up["path"]).splitlines()
    assert lines[0].startswith(f"Rank {made_up['failed_rank']} failed first")
    assert len(lines) <= 32
    assert any(line.split()[:1] == [str(made_up["failed_rank"])] for line in lines)
    everything = machine.report("ranks", made_up["path"], "--limit", "0").splitlines()
    assert {str(rank) for rank in range(RANKS)} <= {line.split()[0] for line in everything if line}


def test_explain_examines_a_few_and_lists_all(machine, made_up):
    report = machine.report_json(made_up["path"])
    assert report["job"]["first_failure"]["rank"] == made_up["failed_rank"]
    assert report["verdict"]["cause"] == "leak"
    assert [process["rank"] for process in report["processes"]] == list(range(RANKS))

    brief = next(process for process in report["processes"] if not process["in_full"])
    (full,) = machine.report_json(made_up["path"], "--rank", str(brief["rank"]))["processes"]
    assert brief.pop("devices")[0].items() <= full["devices"][0].items()
    assert {name for name in brief if brief[name] != full[name]} == {"in_full"}


def test_a_filter_says_that_it_left_ranks_out(machine, made_up):
    report = machine.report_json("ranks", made_up["path"], "--rank", "0,2-5")
    assert [process["rank"] for process in report["processes"]] == [0, 2, 3, 4, 5]
    assert (report["job"]["expected_ranks"], report["job"]["missing_ranks"]) == (RANKS, [])
    assert report["job"]["summary"].startswith("Of those selected")
    result = machine.run([REPORT, "ranks", made_up["path"], "--attempt", "2"], shim=False, status=1)
    assert "No process matches --attempt 2" in result.stderr


def test_threads_and_the_cache_change_nothing(machine, made_up):
    def read(*options, **env):
        command = [REPORT, "ranks", "--json", made_up["path"], *options]
        return machine.run(command, shim=False, env=env).stdout

    expected = read("--threads", "1", VRAMSHIM_CACHE_DIR="none")
    assert not machine.cache.exists()
    assert read("--threads", "7") == expected
    cached = stamps(machine.cache)
    assert len(cached) == 2
    assert read() == expected
    assert stamps(machine.cache) == cached, "a second reading has nothing to add"
    for file in cached:
        contents = bytearray(file.read_bytes())
        contents[len(contents) // 2] ^= 1
        file.write_bytes(contents)
    assert read() == expected
    assert read(VRAMSHIM_CACHE_DIR="/dev/null/cannot be made") == expected


def test_the_cache_is_never_stale_and_the_folder_is_only_read(machine, made_up):
    job = shutil.copytree(made_up["path"], machine.folder / "job")
    files = stamps(job)
    before = machine.report_json("ranks", job)["processes"]
    assert stamps(job) == files
    assert before[3]["exact"]

    # Neither size nor time of modification tells. A kill may leave a segment in two files.
    for file in next(job.glob("*-rank3")).glob("*.vseg"):
        status = file.stat()
        if status.st_size > 4096:
            with file.open("r+b") as opened:
                opened.seek(status.st_size // 2)
                opened.write(b"\xff" * 256)
            os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    after = machine.report_json("ranks", job)["processes"]
    assert after[3] != before[3]
    fresh = machine.run(
        [REPORT, "ranks", "--json", job], shim=False, env={"VRAMSHIM_CACHE_DIR": "none"}
    )
    assert after == json.loads(fresh.stdout)["processes"]


def test_the_cache_is_bounded_and_spares_other_files(machine, made_up):
    machine.cache.mkdir()
    for name in ("summary-old", "notes"):
        with (machine.cache / name).open("w") as file:
            file.truncate(200 * MIB)
        os.utime(machine.cache / name, (0, 0))
    machine.report("ranks", made_up["path"], "--rank", "0")
    assert not (machine.cache / "summary-old").exists()
    assert (machine.cache / "notes").exists()


def test_a_new_run_mentions_the_one_that_crashed(machine):
    Script(job="first").train().run_out().record(machine.recordings, "first", status=1)
    Script(job="second").train().record(machine.recordings, "second")
    result = machine.run([REPORT, "ranks"], shim=False)
    assert "Job second" in result.stdout
    assert "the newest of 2 jobs. An earlier one, first, ran out of memory." in result.stderr


def test_steps_correct_a_skewed_clock(machine):
    """Rank 2 runs out first, and rank 0 does so five seconds later, by a clock that is behind."""
    for rank, (skew, failure) in enumerate([(-40, 6), (0, None), (0, 1)]):
        script = Script(rank=rank, world_size=3, host=f"node{rank}").at("train.py", 1)
        script.segment(BASE, 100 * MIB).do("alloc", BASE, 90 * MIB)
        for _ in range(8):
            script.do("wait", SECOND).do("step")
        script.do("wait", (failure or 30) * SECOND)
        if failure:
            script.run_out()
        script.record(machine.recordings, status=1, start_ns=(1_700_000_000 + skew) * SECOND)

    job = machine.report_json()["job"]
    assert (job["first_failure"]["rank"], job["first_cause"]["lead_seconds"]) == (2, 5)
    assert job["clocks"]["corrected"] == [{"host": "node0", "ahead_seconds": -40}]
    text = flat(machine.report())
    assert text.startswith("Out of memory on rank 2 of 3")
    assert "the clock of node0 is 40.00 s behind" in text
    assert "Uncorrected, they would name rank 0" in text

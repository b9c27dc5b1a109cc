"""VRAMSHIM_MAX_TOTAL and `prune`, with jobs that end in each way and in each layout of folders."""

import signal
import struct
import time

import pytest
from launch_jobs import RUN, job, until_paused

from harness import MIB, finish
from harness.paths import REPORT
from reader.recordings import BASE, Script

FULL = {"VRAMSHIM_MAX_TOTAL": "1"}
OOM = "take=8 take=999999 exit=1"
DAY_NS = 24 * 3600 * 10**9


def record(machine, name, commands="take=8", **env):
    return machine.run(job(commands), env={"VRAMSHIM_JOB_ID": name, **env}, status=None)


def start(machine, name, *before, **env):
    command = [*before, *job("take=8 pause")]
    return until_paused(machine.start(command, env={"VRAMSHIM_JOB_ID": name, **env}))


def cancel(process):
    process.terminate()
    process.wait()
    finish(process, -signal.SIGTERM)


def names(folder):
    return sorted(each.name for each in folder.iterdir() if each.is_dir())


def runs(machine, *words):
    (folder,) = machine.report_json("prune", "--max-total=0", *words)["folders"]
    return [(each["name"], each["outcome"], each["fate"]) for each in folder["jobs"]]


@pytest.mark.parametrize("before", [[], [RUN, "--"]], ids=["preloaded", "witnessed"])
@pytest.mark.parametrize("failure", [OOM, "take=8 take=999999 kill", "take=8 exit=3"])
def test_a_cancelled_run_does_not_displace_a_failure(machine, before, failure):
    record(machine, "failure", failure)
    cancel(start(machine, "cancelled", *before))
    said = record(machine, "third", **FULL).stderr
    assert names(machine.recordings) == ["failure", "third"]
    assert "vramshim: removed 1 old run (" in said
    assert f"VRAMSHIM_MAX_TOTAL: cancelled ({'stopped' if before else 'killed'})." in said


def test_a_folder_within_its_limit_is_left_alone_in_silence(machine):
    record(machine, "a")
    assert "removed" not in record(machine, "b").stderr
    assert names(machine.recordings) == ["a", "b"]


def test_an_oom_is_told_from_one_that_the_job_got_over(machine):
    def going_on(script):
        for _ in range(100):
            script.do("alloc", BASE + 60 * MIB, MIB).do("free", BASE + 60 * MIB)
        return script

    root = machine.recordings
    Script().train().run_out().record(root, "old", status=1)
    Script().train().run_out().record(root, "aborted", status=None)
    Script().train().record(root, "error", status=1)
    going_on(Script().train().run_out()).record(root, "searched")
    Script().do("driver_error", MIB, 2).train().record(root, "retried", status=None)
    Script().train().record(root, "interrupted", status=130)
    assert runs(machine) == [
        ("old", "out_of_memory", "removed"),
        ("aborted", "out_of_memory", "kept_newest_oom"),
        ("error", "failed", "kept_newest_failure"),
        ("searched", "caught_oom", "removed"),
        ("retried", "killed", "removed"),
        ("interrupted", "stopped", "removed"),
    ]


def test_a_crash_that_only_the_witness_saw_is_a_failure(machine):
    record(machine, "error", "take=8 exit=1")
    machine.run([RUN, "--job-id=crash", *job("take=8 kill")], status=-signal.SIGKILL)
    assert runs(machine) == [
        ("error", "failed", "removed"),
        ("crash", "failed", "kept_newest_failure"),
    ]


@pytest.mark.parametrize("pattern", ["%j", "run-%j.d/gpu", "%j/%j_%j"])
def test_the_limit_holds_with_the_job_in_the_folders_name(machine, pattern):
    top = machine.recordings
    env = {"VRAMSHIM_DIR": f"{top}/{pattern}"}
    for name, commands in (("a", "take=8"), ("b", OOM), ("c", "take=8"), ("d", "take=8")):
        record(machine, name, commands, **env)
    roots = {name: top / pattern.replace("%j", name) for name in "abcde"}
    (roots["c"] / "notes.txt").write_text("mine")
    saved = (roots["d"] / "d").rename(roots["d"] / "saved")
    record(machine, "e", **env, **FULL)
    assert [name for name, root in roots.items() if (root / name).exists()] == ["b", "e"]
    assert len(names(top)) == 4, "the folder that served job a alone should go too"
    assert (roots["c"] / "notes.txt").exists() and list(saved.rglob("*.vseg"))

    expected = [("b", "out_of_memory", "kept_newest_failure"), ("e", "healthy", "would_remove")]
    assert runs(machine, env["VRAMSHIM_DIR"], "--dry-run") == expected
    machine.run([REPORT, "prune", "--max-total=0"], shim=False, env=env)
    assert not roots["e"].exists()


@pytest.mark.parametrize(
    ("text", "stays"), [("# Made by vramshim.\n*\n", False), ("*\n", True), ("*.log\n", True)]
)
def test_only_our_own_gitignore_goes_with_a_jobs_folder(machine, text, stays):
    record(machine, "a", VRAMSHIM_DIR=f"{machine.recordings}/%j")
    (machine.recordings / "a" / ".gitignore").write_text(text)
    assert runs(machine) == [("a", "healthy", "removed")]
    assert (machine.recordings / "a").exists() == stays


def test_the_limit_holds_within_one_job_and_runs_go_whole(machine):
    def launch_two(commands, **env):
        pids = []
        for rank in "10":
            words = [RUN, "--quiet", "--job-id=j", f"--rank={rank}", "--world-size=2", "--"]
            last = commands if rank == "1" else "take=8"
            pids.append(machine.run([*words, *job(last)], env=env, status=None).pid)
        return pids

    launch_two("take=8")
    launch_two(OOM)
    failed = launch_two(OOM)
    launch_two("take=8")
    newest = launch_two("take=8", **FULL)
    folder = machine.recordings / "j"
    assert [name[:5] for name in names(folder)] == ["rank0", "rank0", "rank1", "rank1"]
    witnesses = sorted(int(file.name.split("-")[2]) for file in folder.glob("*.witness"))
    assert witnesses == sorted(failed + newest)


@pytest.mark.parametrize("count", ["TORCHELASTIC_RESTART_COUNT", "SLURM_RESTART_COUNT"])
def test_restarts_do_not_displace_the_first_cause(machine, count):
    for attempt, status in enumerate("234"):
        record(machine, "j", f"take=8 exit={status}", **{count: str(attempt)}, **FULL)
    assert [fate for _, _, fate in runs(machine)] == [
        *("kept_first_cause", "removed", "kept_newest_failure")
    ]


def test_the_lowest_rank_that_sees_a_folder_keeps_its_limit(machine):
    record(machine, "old")
    lowest = start(machine, "j", VRAMSHIM_RANK="8", **FULL)
    deadline = time.monotonic() + 30
    while "old" in names(machine.recordings) and time.monotonic() < deadline:
        time.sleep(0.01)
    record(machine, "other")
    record(machine, "j", VRAMSHIM_RANK="9", **FULL)
    assert names(machine.recordings) == ["j", "other"]
    assert "VRAMSHIM_MAX_TOTAL: old." in finish(lowest).stderr


@pytest.mark.parametrize("staging", ["never", "always"])
def test_the_limit_holds_in_the_local_folder(machine, staging):
    (machine.folder / "file").touch()
    local = machine.folder / "local"
    env = {
        "VRAMSHIM_DIR": str(machine.folder / "file" / "out"),
        "VRAMSHIM_LOCAL_DIR": str(local),
        "VRAMSHIM_STAGING": staging,
        "VRAMSHIM_RANK": "1",
    }
    for name, commands in (("a", "take=8"), ("b", OOM), ("c", "take=8"), ("d", "take=8")):
        record(machine, name, commands, **env, **FULL)
    (root,) = local.iterdir()
    assert names(root) == ["b", "d"]


def test_what_ran_beside_a_stopped_process_stays_with_it(machine):
    record(machine, "j")
    parent = start(machine, "j")
    for _ in range(2):
        record(machine, "j")
    parent.send_signal(signal.SIGSTOP)
    assert [fate for _, _, fate in runs(machine)].count("removed") == 1
    assert len(names(machine.recordings / "j")) == 3
    parent.send_signal(signal.SIGCONT)
    finish(parent)


def move_to_another_host(folder):
    """Changes the boot id in each file's header."""
    for file in folder.glob("*.vseg"):
        data = file.read_bytes()
        words = list(struct.unpack_from("<15Q", data))
        words[8] ^= 1
        checksum = 0x9E3779B97F4A7C15
        for word in words:
            checksum = ((checksum << 7 | checksum >> 57) % 2**64) ^ word
        file.write_bytes(struct.pack("<16Q", *words, checksum) + data[128:])


def test_a_job_that_is_silent_on_another_host_may_be_suspended(machine):
    def add(name, days, status=None, **facts):
        start_ns = time.time_ns() - days * DAY_NS
        script = Script(**facts).train()
        move_to_another_host(
            script.record(machine.recordings, name, status=status, start_ns=start_ns)
        )

    add("long-ago", 30)
    add("crashed", 3, rank=0)
    add("crashed", 3, status=1, rank=1)
    add("silent", 2)
    add("newest", 1, status=1)
    assert {name: fate for name, _, fate in runs(machine)} == {
        "long-ago": "removed",
        "crashed": "removed",
        "silent": "kept_may_be_suspended",
        "newest": "kept_newest_failure",
    }

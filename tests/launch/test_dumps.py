"""Which bundles --oom-dump-dir keeps when many fail together."""

import os
import signal

import pytest
from launch_jobs import RUN, job, launch, only_process, until_paused

from harness import finish

OOM = "take=999999 exit=1"


def options(count):
    return ["--no-report", "--oom-dump-dir=dumps", f"--oom-dump-count={count}", "--job-id=j"]


def start_task(machine, count, rank, commands):
    words = [RUN, *options(count), f"--rank={rank}", "--world-size=8", "--", *job(commands)]
    return until_paused(machine.start(words, shim=False))


def bundles(machine):
    return sorted((machine.folder / "dumps").iterdir())


def ranks_kept(machine):
    return {int(only_process(machine, bundle)["facts"]["rank"]) for bundle in bundles(machine)}


@pytest.mark.parametrize(
    ("count", "first", "are_stopped"),
    [(5, OOM, True), (1, OOM, False), (2, "exit=1", False), (1, "kill", False)],
)
def test_the_first_cause_outlasts_the_tasks_that_follow_it(machine, count, first, are_stopped):
    tasks = [
        start_task(machine, count, rank, f"take=8 pause {first if rank == 3 else 'exit=1'}")
        for rank in range(8)
    ]
    finish(tasks.pop(3), None)
    for task in tasks if are_stopped else []:
        task.terminate()
    said = "".join(finish(task, None).stderr for task in tasks)
    assert len(bundles(machine)) == count
    assert 3 in ranks_kept(machine)
    assert "vramshim: removed dumps/" in said or "kept no bundle of this command" in said


def test_an_oom_counts_even_if_its_task_is_the_last_to_end(machine):
    slow = start_task(machine, 1, 0, "take=8 take=999999 pause")
    finish(start_task(machine, 1, 1, "take=8 pause exit=1"), 1)
    (earlier,) = bundles(machine)
    slow.terminate()
    slow.wait()
    assert f"removed dumps/{earlier.name}" in finish(slow, -signal.SIGTERM).stderr
    assert ranks_kept(machine) == {0}


def test_the_schedulers_sigterm_does_not_cost_the_first_cause_its_bundle(machine):
    # The reports ask sacct, so this one strikes while each of them is being made.
    sacct = machine.folder / "sacct"
    sacct.write_text("#!/bin/sh\ntouch asked\nkill -TERM -$(cat group)\n")
    sacct.chmod(0o755)
    env = {"PATH": f"{machine.folder}:{os.environ['PATH']}", "SLURM_JOB_ID": "7"}
    words = [RUN, "--oom-dump-dir=dumps", "--", *job("take=8 pause take=999999 kill")]
    task = until_paused(machine.start(words, shim=False, env=env))
    (machine.folder / "group").write_text(str(task.pid))
    finish(task, -signal.SIGKILL)
    assert (machine.folder / "asked").exists()
    (bundle,) = bundles(machine)
    assert machine.report_json(bundle)["processes"][0]["ooms"]


def test_a_later_launch_displaces_a_failure_only_by_failing(machine):
    finish(start_task(machine, 1, 0, f"take=8 pause {OOM}"), 1)
    cancelled = start_task(machine, 1, 1, "take=8 pause")
    cancelled.terminate()
    cancelled.wait()
    assert "kept no bundle" in finish(cancelled, -signal.SIGTERM).stderr
    assert ranks_kept(machine) == {0}
    finish(start_task(machine, 1, 2, f"take=8 pause {OOM}"), 1)
    assert ranks_kept(machine) == {2}


def test_the_newest_oom_outlasts_other_failures_and_older_names_count(machine):
    old = machine.folder / "dumps" / "vramshim-dump-20250101T000000Z-0123abcd.tar.gz"
    old.parent.mkdir()
    old.touch()
    os.utime(old, (0, 0))
    for commands in (OOM, "exit=1", "exit=1", "exit=1"):
        launch(machine, *options(2), *job(f"take=8 {commands}"), status=1)
    outcomes = [bundle.name.rpartition("-")[2] for bundle in bundles(machine)]
    assert outcomes == ["out_of_memory.tar.gz", "failed.tar.gz"]

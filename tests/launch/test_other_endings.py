"""What `explain` makes of the witness's and the scheduler's evidence."""

import json
import os
import signal
import time

import pytest
from launch_jobs import RUN, flat, job, launch, until_paused

from harness import finish
from harness.paths import REPORT

# The samples would bring in the state of the machine that runs the test.
NO_SAMPLES = {"VRAMSHIM_SAMPLE_MS": "0"}


def verdict(machine, **variables):
    printed = machine.run([REPORT, "--json"], shim=False, env=variables).stdout
    found = json.loads(printed)["verdict"]
    return found["cause"], found["summary"]


@pytest.mark.parametrize(
    ("seconds_left", "summary"),
    [
        (0, "The job hit its time limit: memory was not the cause."),
        (3600, "The job was stopped by signal 15 (Terminated): memory was not the cause."),
    ],
)
def test_sigterm_is_the_time_limit_only_at_that_time(machine, seconds_left, summary):
    limit = {"SLURM_JOB_END_TIME": str(int(time.time()) + seconds_left), **NO_SAMPLES}
    process = until_paused(machine.start([RUN, *job("take=8 pause")], shim=False, env=limit))
    process.terminate()
    process.wait()
    assert summary in flat(finish(process, -signal.SIGTERM).stderr)
    assert verdict(machine) == ("none", summary)


def test_another_failure_is_not_blamed_on_memory(machine):
    result = launch(machine, *job("take=8 exit=3"), status=3, env=NO_SAMPLES)
    assert "exited with status 3. GPU memory was not the cause" in flat(result.stderr)


def test_a_kill_is_host_memory_only_if_the_cgroup_counted_one(machine):
    launch(machine, "--quiet", *job("take=8 kill"), status=-signal.SIGKILL, env=NO_SAMPLES)
    (witness,) = machine.recordings.glob("*/*.witness")
    lines = [line for line in witness.read_text().splitlines() if not line.startswith("oom_kills")]

    def after(count, extra=""):
        counts = f"oom_kills_before=4\noom_kills_after={count}\n"
        witness.write_text("\n".join([lines[0], extra, *lines[1:], counts]))
        return verdict(machine)

    assert after(5)[0] == "host_memory"
    assert after(4)[0] == "unknown"
    assert "counted no kill" in after(4)[1]
    assert after(5, extra="boot_id=1")[0] == "unknown"  # Another node's cgroup.
    witness.unlink()
    cause, summary = verdict(machine)
    assert (cause, "was killed" in summary, "not the cause" in summary) == ("unknown", True, False)


def test_sacct_decides_for_the_job_that_ran_then(machine):
    slurm = {"SLURM_JOB_ID": "77", "SLURM_STEP_ID": "0", **NO_SAMPLES}
    began = int(time.time())
    machine.run(job("take=8 kill"), env=slurm, status=-signal.SIGKILL)
    now = int(time.time()) + 1
    sacct = machine.folder / "sacct"
    path = f"{machine.folder}:{os.environ['PATH']}"

    def answering(of_job, of_step, start=began, end=now, then="", **variables):
        rows = f"77|{of_job}|{start}|{end}\n77.0|{of_step}|{start}|{end}"
        sacct.write_text(f"#!/bin/sh\necho \"$@\" >asked\necho '{rows}'\n{then}\n")
        sacct.chmod(0o755)
        return verdict(machine, PATH=path, **variables)

    assert answering("TIMEOUT", "CANCELLED", VRAMSHIM_SACCT="0")[0] == "unknown"
    assert not (machine.folder / "asked").exists()
    assert answering("FAILED", "OUT_OF_MEMORY")[0] == "host_memory"
    assert "--jobs=77" in (machine.folder / "asked").read_text()
    assert answering("OUT_OF_MEMORY", "FAILED")[0] == "unknown"
    assert "time limit" in answering("TIMEOUT", "CANCELLED")[1]
    assert "was cancelled" in answering("CANCELLED by 1000", "CANCELLED")[1]
    # Another job with that id, a limit that came long after the kill, and no answer in time.
    assert answering("TIMEOUT", "CANCELLED", start=began - 9000, end=began - 5000)[0] == "unknown"
    assert answering("TIMEOUT", "CANCELLED", end=now + 5000)[0] == "unknown"
    assert answering("TIMEOUT", "CANCELLED", then="exec sleep 600")[0] == "unknown"


@pytest.mark.parametrize(
    ("commands", "of_job", "of_step", "seconds_later", "said"),
    [
        ("kill", "REQUEUED", "CANCELLED", 1, "Slurm stopped the job and requeued it"),
        ("kill", "RUNNING", "TIMEOUT", 1, "hit its time limit"),
        ("exit=143", "TIMEOUT", "FAILED", None, "hit its time limit"),  # It caught the signal.
        ("exit=3", "REQUEUED", "FAILED", 1, "exited with status 3"),
        ("exit=3", "TIMEOUT", "FAILED", 1, "exited with status 3"),
        ("exit=3", "TIMEOUT", "CANCELLED", 60, "exited with status 3"),
        ("exit=3", "CANCELLED by 1000", "FAILED", 60, "exited with status 3"),
        ("kill", "TIMEOUT", "FAILED", 1, "was killed"),
        ("kill", "TIMEOUT", "CANCELLED", 120, "was killed"),
    ],
)
def test_the_jobs_end_explains_only_a_step_that_lived_until_then(
    machine, commands, of_job, of_step, seconds_later, said
):
    began = int(time.time())
    slurm = {"SLURM_JOB_ID": "77", "SLURM_STEP_ID": "0", "SLURM_JOB_END_TIME": str(began + 3)}
    if seconds_later is None:  # The process outlives the job's end.
        process = until_paused(machine.start(job(f"take=8 pause {commands}"), env=slurm))
        end = int(time.time()) + 1
        time.sleep(end + 1 - time.time())
        finish(process, None)
    else:
        machine.run(job(f"take=8 {commands}"), env=slurm | NO_SAMPLES, status=None)
        end = int(time.time()) + seconds_later
    sacct = machine.folder / "sacct"
    rows = f"77|{of_job}|{began}|{end}\n77.0|{of_step}|{began}|{end}"
    sacct.write_text(f"#!/bin/sh\necho '{rows}'\n")
    sacct.chmod(0o755)
    path = f"{machine.folder}:{os.environ['PATH']}"
    text = flat(machine.run([REPORT], shim=False, env={"PATH": path}).stdout)
    assert said in verdict(machine, PATH=path)[1]
    assert ("Ask for more time" in text) == ("time limit" in said)

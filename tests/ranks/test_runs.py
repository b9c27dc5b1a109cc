"""Of the launches that share a job's id, every verb reads the one that the user means."""

import os
import pty
import re
import shlex
import shutil
import subprocess

import pytest
from contained import contained
from launched import free_port, on_loopback

from harness import GIB, Machine, SimulatedGpu, environment
from harness.paths import REPORT
from launch.launch_jobs import RUN, flat, job
from reader.recordings import Script

SECOND = 10**9
EPOCH = 1_700_000_000 * SECOND
FAILS = "take=2 take=99999 exit=1"
MENDED = "take=4"
EARLIER = "An earlier run of this job ran out of memory: --attempt 1 shows it."
SLURM = "SLURM_JOB_ID=481516"
TASK = f"{SLURM} SLURM_PROCID=0 SLURM_NTASKS=1"


def run(machine, commands, variables=""):
    env = dict(word.split("=", 1) for word in variables.split())
    return machine.run(job(commands), env=env, status=None)


def line(commands):
    return shlex.join(map(str, job(commands)))


def shown(machine, *words):
    """The attempt in front, the number of attempts, and whether the verdict is about an OOM."""
    report = machine.report_json(*words)
    ran_out = report["verdict"]["summary"].startswith("Out of")
    return report["job"]["attempt"], report["job"]["attempts"], ran_out


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (SLURM, SLURM),
        (f"{TASK} SLURM_STEP_ID=0", f"{TASK} SLURM_STEP_ID=0"),
        (f"{TASK} SLURM_STEP_ID=0", f"{TASK} SLURM_STEP_ID=1"),
        (f"{SLURM} SLURM_RESTART_COUNT=1", f"{SLURM} SLURM_RESTART_COUNT=1"),
        (f"{SLURM} RANK=0 TORCHELASTIC_RESTART_COUNT=2", f"{SLURM} RANK=0"),
        ("PBS_JOBID=7.s PBS_ENVIRONMENT=PBS_INTERACTIVE",) * 2,
        ("LSB_JOBID=7 LSB_JOBFILENAME=/x LSB_INTERACTIVE=Y",) * 2,
        ("VRAMSHIM_JOB_ID=mine",) * 2,
        tuple(f"VRAMSHIM_JOB_ID=mine ENVIRONMENT=BATCH SLURM_JOB_ID={id}" for id in (1, 2)),
        (f"{SLURM} ENVIRONMENT=BATCH JPY_PARENT_PID=9",) * 2,
    ],
)
def test_a_mended_rerun_is_reported_and_the_old_oom_is_named(machine, first, second):
    run(machine, FAILS, first)
    run(machine, MENDED, second)
    assert shown(machine) == (2, 2, False)
    assert EARLIER in flat(machine.report())
    assert shown(machine, "--attempt", "1") == (1, 2, True)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (SLURM, f"{SLURM} SLURM_RESTART_COUNT=1"),
        tuple(f"{SLURM} RANK=0 TORCHELASTIC_RESTART_COUNT={count}" for count in (0, 1)),
        (f"{SLURM} ENVIRONMENT=BATCH",) * 2,
        tuple(f"{TASK} ENVIRONMENT=BATCH SLURM_STEP_ID={step}" for step in (0, 1)),
        ("PBS_JOBID=7.s PBS_ENVIRONMENT=PBS_BATCH",) * 2,
        ("LSB_JOBID=7 LSB_JOBFILENAME=/x",) * 2,
    ],
)
def test_what_followed_by_itself_does_not_hide_the_oom(machine, first, second):
    failed = run(machine, FAILS, first)
    run(machine, MENDED, second)
    assert shown(machine) == (1, 2, True)
    assert machine.report_json("top")["pid"] == failed.pid
    machine.report("check", status=2)


def test_a_script_under_vramshim_run_is_one_run(machine):
    script = f"{line(FAILS)}; {line(MENDED)}; true"
    machine.run([RUN, "sh", "-c", script], shim=False, env={"SLURM_JOB_ID": "7"})
    assert shown(machine) == (1, 2, True)


def test_commands_typed_in_a_shell_with_a_rank_and_inside_a_batch_job(machine):
    """As under `srun --pty bash`, or in a terminal that a batch job serves."""
    given = {"SLURM_JOB_ID": "7", "SLURM_STEP_ID": "0", "SLURM_PROCID": "0", "SLURM_NTASKS": "4"}
    env = machine.variables(env={**given, "ENVIRONMENT": "BATCH", "HISTFILE": ""})
    terminal, shells_end = pty.openpty()
    os.write(terminal, f"{line(FAILS)}\n{line(MENDED)}\nexit\n".encode())
    shell = ["setsid", "--ctty", "--wait", "bash", "--norc", "--noediting", "-i"]
    subprocess.run(shell, stdin=shells_end, capture_output=True, env=env, timeout=120, check=True)
    os.close(terminal)
    os.close(shells_end)
    assert shown(machine) == (2, 2, False)


def test_every_verb_takes_the_same_run(machine):
    failed, mended = (run(machine, commands, SLURM) for commands in (FAILS, MENDED))
    for verb in ("top", "history", "leaks"):
        assert machine.report_json(verb)["pid"] == mended.pid
    assert [each["pid"] for each in machine.report_json("ranks")["processes"]] == [mended.pid]
    assert EARLIER in machine.run([REPORT, "top"], shim=False).stderr
    machine.report("check")
    machine.report("check", "--attempt", "1", status=2)
    machine.report("diagnose", "-o", "bundle.tar.gz")
    assert shown(machine, "bundle.tar.gz") == (1, 1, False)
    assert shown(machine, "--pid", str(failed.pid)) == (1, 2, True)

    compared = machine.report("diff")
    assert compared.index(f"pid {failed.pid}") < compared.index(f"pid {mended.pid}")
    (listed,) = machine.report_json("info")["jobs"]
    attempts = {each["pid"]: each["attempt"] for each in listed["processes"]}
    assert attempts == {failed.pid: 1, mended.pid: 2}


def test_printed_commands_still_lead_to_their_oom_where_pids_repeat(machine):
    def in_container(commands):
        env = {"SLURM_JOB_ID": "7"}
        return machine.run(contained(job(commands)), env=env, status=None).stderr

    printed = [in_container(each) for each in (FAILS, "take=2 take=88888 exit=1", MENDED)]
    for number, size in enumerate(("97.66 GiB", "86.80 GiB")):
        (command,) = re.findall("To see why, run: (.*)", printed[number])
        text = flat(machine.run(shlex.split(command), shim=False).stdout)
        assert text.startswith("Out of")
        assert size in text
        assert "The job was started anew since: --attempt 3 shows the latest." in text
        assert f"--attempt {number + 1} --at oom:1" in text.replace("\\ ", "")


def record(machine, seconds, *, status=0, oom=False, job_id="7", root=None, **facts):
    script = Script(**facts).train().do("wait", (seconds[1] - seconds[0]) * SECOND).do("step")
    if oom:
        script.run_out()
    start = EPOCH + seconds[0] * SECOND
    return script.record(root or machine.recordings, job_id, status=status, start_ns=start)


def test_launches_on_two_nodes_pair_up_though_one_left_no_recording(machine):
    for rank, start, launch in ((0, 0, "a1"), (1, 1, "b1"), (0, 100, "a2")):
        failing = {"oom": True, "status": 1} if launch == "b1" else {}
        facts = {"rank": rank, "world_size": 2, "host": launch[0], "launch": launch}
        record(machine, (start, start + 10), **facts, **failing)
    assert machine.report_json()["job"]["missing_ranks"] == [1]
    assert machine.report_json("--attempt", "1")["job"]["present_ranks"] == [0, 1]


def test_a_server_that_outlives_both_runs_does_not_tie_them_together(machine):
    record(machine, (0, 100), launch="server")
    record(machine, (10, 20), launch="first", oom=True, status=1)
    record(machine, (30, 40), launch="second")
    assert shown(machine) == (2, 2, False)


def test_an_oom_after_the_newest_launch_began_is_not_an_old_one(machine):
    record(machine, (0, 100), launch="long", rank=0, oom=True, status=1)
    record(machine, (10, 20), launch="short", rank=0)
    assert shown(machine) == (1, 2, True)


def test_a_requeue_does_not_hide_the_crash_after_it(machine):
    record(machine, (0, 10), launch="a", status=None)
    crashed = record(machine, (100, 110), launch="b", requeues=1, status=3)
    assert shown(machine)[0] == 2
    assert crashed.name == f"process-{machine.report_json('top')['pid']}"


@pytest.mark.parametrize(
    ("start", "command", "expected"),
    [
        (60, "train", (1, 2, True)),
        (60, "train --small", (2, 2, False)),
        (9000, "train", (2, 2, False)),
    ],
)
def test_a_pod_restarts_soon_and_with_the_same_command(machine, start, command, expected):
    record(machine, (0, 10), launch="a", unattended="pod", command="train", oom=True, status=1)
    record(machine, (start, start + 10), launch="b", unattended="pod", command=command)
    assert shown(machine) == expected


def test_array_tasks_go_by_the_names_that_the_scheduler_shows(machine):
    for job_id, task, commands in ((481523, 7, FAILS), (481516, 8, MENDED)):
        array = f"SLURM_ARRAY_JOB_ID=481516 SLURM_ARRAY_TASK_ID={task}"
        run(machine, commands, f"SLURM_JOB_ID={job_id} {array}")
    run(machine, MENDED, "PBS_JOBID=90[2].server")
    run(machine, MENDED, "LSB_JOBID=91 LSB_JOBINDEX=4")
    names = {"481516_7": "481523", "481516_8": "481516", "481516": "481516"}
    names |= {"90[2]": "90[2].server", "90": "90[2].server", "91[4]": "91_4"}
    assert {name: machine.report_json("--job", name)["job"]["id"] for name in names} == names
    assert "481523 (481516_7)" in machine.report("info")
    refused = machine.run([REPORT, "--job", "481516_9"], shim=False, status=1)
    assert "481523 (481516_7)" in refused.stderr


def listed(machine, *words):
    jobs = machine.report_json("info", *words)["jobs"]
    return [(each["id"], each["selector"], len(each["processes"])) for each in jobs]


def test_two_users_jobs_with_one_id_stay_apart(machine):
    for user, rank, commands in (("ada", 0, FAILS), ("bo", 1, MENDED)):
        run(machine, commands, f"{SLURM} USER={user} RANK={rank} VRAMSHIM_DIR=recordings/%u")
    assert listed(machine) == [("481516", "481516@bo", 1), ("481516", "481516@ada", 1)]
    assert shown(machine, "--job", "481516") == (1, 1, False)
    assert shown(machine, "--job", "481516@ada") == (1, 1, True)
    assert machine.report_json("--job", "481516@ada")["job"]["user"] == "ada"


def test_folders_with_one_id_are_one_job_only_if_their_ranks_fit_together(machine):
    for rank in (0, 1):
        record(machine, (0, 10), root=machine.recordings / f"node{rank}", rank=rank, user="root")
    assert listed(machine) == [("7", "7", 2)]
    other = record(machine, (50, 60), root=machine.recordings / "other", rank=0, user="root")
    assert [count for _, _, count in listed(machine)] == [1, 2]
    assert listed(machine, "--job", f"7@{other.parent}") == listed(machine)[:1]


def test_a_recording_keeps_its_runs_when_it_is_moved(machine):
    run(machine, FAILS, SLURM)
    run(machine, MENDED, SLURM)
    assert shown(machine, shutil.move(machine.recordings, machine.folder / "moved")) == (
        2,
        2,
        False,
    )


@pytest.mark.framework
@pytest.mark.simulator
def test_torchrun_again_in_one_allocation(tmp_path):
    machine = Machine(tmp_path, SimulatedGpu(capacity=GIB, devices=2), environment())
    # The driver alone, since importing PyTorch in each worker would add nothing but time.
    worker = f'[ "$RANK$1" = 1fails ] && exec {line(FAILS)}; exec {line(MENDED)}'

    def torchrun(word, status):
        command = [environment().python, "-m", "torch.distributed.run", "--nproc-per-node=2"]
        command += ["--max-restarts=1", "--master-addr=127.0.0.1", f"--master-port={free_port()}"]
        command += ["--no-python", "sh", "-c", worker, "sh", word]
        env = {"SLURM_JOB_ID": "7", **on_loopback()}
        machine.run([RUN, "--quiet", *command], shim=False, env=env, status=status)

    torchrun("fails", 1)
    assert shown(machine) == (1, 2, True)
    torchrun("works", 0)
    assert shown(machine) == (3, 3, False)
    assert machine.report_json()["job"]["present_ranks"] == [0, 1]

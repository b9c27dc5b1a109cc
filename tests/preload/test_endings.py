"""However a process ends or multiplies, its status is its own and its recording says so."""

import signal

import pytest
from preload_jobs import gpu_user, outcomes, process_folders, run

from harness import finish


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("return", 0),
        ("exit=3", 3),
        ("exit=-1", 255),
        ("_exit=4", 4),
        ("_Exit=5", 5),
        ("quick_exit=6", 6),
        ("exit_in_handler", 7),
        ("exit_on_thread=8", 8),
    ],
)
def test_exit(machine, command, status):
    run(machine, f"take=2 {command}", status)
    assert outcomes(machine) == [("exited", status, 2)]


def test_what_exit_handlers_free_is_recorded(machine):
    run(machine, "init free_at_exit take=2 take=4 exit=0")
    assert outcomes(machine) == [("exited", 0, 2)]


@pytest.mark.parametrize(
    "function", ["execv", "execvp", "execve", "execvpe", "fexecve", "execl", "execlp", "execle"]
)
def test_exec(machine, function):
    result = run(machine, f"take=2 exec={function}", 9, MARK="inherited")
    mark = "given" if function.endswith("e") else "inherited"
    assert result.stdout == f"one two {mark}\n"
    assert outcomes(machine) == [("exited", None, 2)]


@pytest.mark.parametrize(
    "command",
    [
        "failed_exec",
        "vfork=/bin/true",
        "vfork=/no/such/program",
        "spawn=exit=0",
        "fork exit=0 end",
        "fork _exit=0 end",
        "fork quick_exit=0 end",
        "fork free end",
    ],
)
def test_neither_a_child_nor_a_failed_exec_ends_the_recording(machine, command):
    run(machine, f"take=2 {command} take=4 {command} kill", -signal.SIGKILL)
    assert outcomes(machine) == [("killed", None, 6)]


def test_children_that_use_the_gpu_join_the_job(machine):
    run(machine, "fork take=2 end fork take=4 _exit=0 end take=8 spawn=take=6 exit=1", 1)
    assert outcomes(machine) == [
        ("exited", 0, 2),
        ("exited", 0, 4),
        ("exited", 0, 6),
        ("exited", 1, 8),
    ]


def test_threads_that_race_to_start_it(machine):
    result = run(machine, "threads=16")
    assert outcomes(machine) == [("exited", 0, 32)]
    assert len(result.stderr.splitlines()) == 1


def test_running(machine):
    job = machine.start(gpu_user("take=2 pause"))
    job.stdout.readline()
    assert outcomes(machine) == [("running", None, 2)]
    finish(job)


def test_a_file_that_took_the_place_of_standard_error_is_left_alone(machine):
    run(machine, "init close=2 create=data take=99999")
    assert (machine.folder / "data").read_text() == ""
    assert len(process_folders(machine.recordings)) == 1


def test_standard_error_that_nobody_reads(machine):
    job = machine.start(gpu_user("pause take=2 take=99999"))
    job.stderr.close()
    job.stdin.close()
    assert job.wait() == 0
    job.stdout.close()

"""Whatever befalls the recording or the process, the job ends as it would have."""

import shutil
import time

import pytest
from preload_jobs import odd_nvml, outcomes, paused, process_folders, run, warnings

from harness import finish


def test_no_folder_can_be_written(machine):
    (machine.folder / "file").touch()
    result = run(machine, "take=2 exit=3", 3, VRAMSHIM_DIR="file/a", VRAMSHIM_LOCAL_DIR="file/b")
    (warning,) = warnings(result)
    assert "Nothing is recorded" in warning


@pytest.mark.parametrize("commands", ["limit_files=64 take=2", "take=2 limit_files=64"])
def test_a_limit_on_the_size_of_files(machine, commands):
    assert len(warnings(run(machine, f"{commands} take=4 free exit=3", 3))) <= 1
    assert outcomes(machine) == [("exited", 3, 2)]


@pytest.mark.parametrize(
    "commands",
    ["take=6 close_all", "take=2 use_up_descriptors take=4", "init use_up_descriptors take=6"],
)
def test_the_jobs_descriptors_are_not_needed(machine, commands):
    assert warnings(run(machine, f"{commands} exit=3", 3)) == []
    assert outcomes(machine) == [("exited", 3, 6)]


def test_a_deleted_folder_gets_its_warning_though_only_the_sampler_writes(machine):
    # The host's sampler has no standard error, and must leave the warning to the job's thread.
    variables = {**odd_nvml(machine, "no_driver"), "VRAMSHIM_SAMPLE_MS": "10"}
    job = paused(machine, "take=2 pause take=4 exit=3", env=variables)
    machine.recordings.rename(machine.folder / "doomed")
    shutil.rmtree(machine.folder / "doomed", ignore_errors=True)
    deadline = time.monotonic() + 60
    while not process_folders(machine.recordings):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    time.sleep(0.2)
    (warning,) = warnings(finish(job, 3))
    assert "was deleted" in warning
    assert outcomes(machine) == [("exited", 3, 6)]


def test_a_thread_with_a_small_stack(machine):
    (warning,) = warnings(run(machine, "init small_stack=32 exit=3", 3))
    assert "out of GPU memory" in warning
    assert outcomes(machine) == [("exited", 3, 2)]


def test_children_forked_beside_a_busy_hook_can_load_libraries(machine):
    run(machine, "init fork_beside_hooks=150 exit=3", 3)


def test_a_privileged_program_is_left_alone(machine):
    assert run(machine, "privileged take=2 take=99999 exit=3", 3).stderr == ""
    assert not machine.recordings.exists()


def test_a_context_that_an_exit_handler_releases_leaves_the_last_state_alone(machine):
    run(machine, "release_at_exit take=2 exit=3", 3)
    assert machine.ledger().device_bytes == 0
    assert outcomes(machine) == [("exited", 3, 2)]

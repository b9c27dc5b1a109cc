"""A job that is stopped has no heartbeat, but it was not killed."""

import json
import os
import signal
import time
from contextlib import contextmanager
from pathlib import Path

from contained import contained

from harness import finish
from harness.paths import CMAKE_BUILD, REPORT, built
from launch.launch_jobs import flat, job, until_paused


@contextmanager
def stopped(machine, commands="take=8 pause", **variables):
    env = {"VRAMSHIM_SAMPLE_MS": "0", **variables}
    process = until_paused(machine.start(job(commands), env=env))
    try:
        wait_for_lock(next(machine.recordings.glob("*/*")))
        process.send_signal(signal.SIGSTOP)
        yield process
    finally:
        process.kill()
        finish(process, None)


def wait_for_lock(folder):
    deadline = time.monotonic() + 20
    while time.monotonic() < deadline:
        if f":{folder.stat().st_ino} " in Path("/proc/locks").read_text():
            return
        time.sleep(0.02)


def read_later(machine, *words, replacing=None, **variables):
    clock = built(CMAKE_BUILD / "tests" / "ranks" / "liblater_clock.so")
    command = contained(["env", f"LD_PRELOAD={clock}", REPORT, *words], replacing)
    return machine.run(command, shim=False, env=variables).stdout


def ending(machine, **options):
    return json.loads(read_later(machine, "--json", **options))["processes"][0]["ending"]


def test_from_another_container_it_runs_until_it_is_killed(machine):
    with stopped(machine, "take=8 idle_child=1 pause") as process:
        assert ending(machine) == "running"
        assert "killed" not in read_later(machine)
        read_later(machine, "prune", "--max-total", "1")
        assert list(machine.recordings.rglob("*.vseg"))
        process.kill()
        process.wait()
        assert ending(machine) == "killed"
        assert "suspended" not in read_later(machine)


def test_from_another_machine_slurm_is_asked(machine):
    (boot := machine.folder / "boot_id").write_text("another\n")
    sacct = machine.folder / "sacct"
    elsewhere = {
        "replacing": (boot, "/proc/sys/kernel/random/boot_id"),
        "PATH": f"{machine.folder}:{os.environ['PATH']}",
    }
    began = int(time.time())
    with stopped(machine, SLURM_JOB_ID="77", SLURM_STEP_ID="0"):
        text = flat(read_later(machine, VRAMSHIM_SACCT="0", **elsewhere))
        assert "from here a suspended job looks the same" in text

        rows = f"77|SUSPENDED|{began}|Unknown\n77.0|SUSPENDED|{began}|Unknown"
        sacct.write_text(f"#!/bin/sh\necho '{rows}'\n")
        sacct.chmod(0o755)
        assert ending(machine, **elsewhere) == "running"
        text = flat(read_later(machine, **elsewhere))
        assert ("is suspended" in text, "killed" in text) == (True, False)

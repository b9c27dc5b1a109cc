"""vramshim-run: what the command sees, what its caller sees, and what the witness adds."""

import json
import os
import pty
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from launch_jobs import RUN, job, launch, only_process, until_paused

from harness import finish
from harness.paths import INSTALL, ROOT, SHIM

PRINT_VARIABLES = [sys.executable, "-I", "-c", "import os,json; print(json.dumps({**os.environ}))"]


def paused(machine, commands, *before, **env):
    return until_paused(machine.start([*before, RUN, "--", *job(commands)], shim=False, env=env))


def test_a_healthy_run_adds_nothing_to_the_output(machine):
    result = launch(machine, *job("take=8"))
    (folder,) = machine.recordings.glob("*/")
    assert (result.stdout, result.stderr) == ("", f"vramshim: recording to {folder}\n")
    facts = only_process(machine)["facts"]
    assert facts["witness.exit_code"] == "0"
    assert not Path("/tmp", facts["witness"]).exists()


def test_every_setting_has_a_flag_and_others_preloads_stay(machine):
    table = (ROOT / "common/setting_table.h").read_text()
    settings = re.findall(r'\{"(VRAMSHIM_\w+)",\s+"(--[\w-]+)",\s+(nullptr)?', table)
    assert len(settings) >= 15
    usage = launch(machine, "--help").stdout
    assert max(map(len, usage.splitlines())) <= 80
    words, expected = [], {}
    for variable, flag, is_switch in settings:
        assert f"  {flag} " in usage
        if variable != "VRAMSHIM_DISABLE":
            words += [flag] if is_switch else [flag, "/7"]
            expected[variable] = "1" if is_switch else "/7"
    preloads = {"LD_PRELOAD": f"libm.so.6 {SHIM}:libdl.so.2"}
    seen = launch(machine, *words, "--", *PRINT_VARIABLES, env=preloads).json()
    assert expected.items() <= seen.items()
    assert seen["LD_PRELOAD"] == f"libm.so.6:libdl.so.2:{SHIM}"
    assert "LD_PRELOAD" not in launch(machine, "--disable", *PRINT_VARIABLES).json()


def test_every_switch_goes_on_and_off_in_the_same_ways(machine):
    words = ["--no-phases", "--nvtx", "0", "--sacct=0", "--operators", "1", "--no-cupti", "--quiet"]
    seen = launch(machine, *words, *PRINT_VARIABLES).json()
    names = ("PHASES", "NVTX", "SACCT", "OPERATORS", "CUPTI", "QUIET")
    assert [seen[f"VRAMSHIM_{name}"] for name in names] == list("000101")
    seen = launch(machine, "--phases", "off", "--nvtx", "true", "--", *PRINT_VARIABLES).json()
    assert (seen["VRAMSHIM_PHASES"], seen["VRAMSHIM_NVTX"]) == ("off", "true")
    launch(machine, "--quiet", "false", status=1)  # With no options after it, that is the command.
    assert "no option --no-dir" in launch(machine, "--no-dir", "true", status=1).stderr


@pytest.mark.parametrize("value", ["true", "False", "yes", "no", "on", "off"])
def test_a_word_after_a_switch_is_its_value_and_not_the_command(machine, value):
    assert launch(machine, "--nvtx", value, *PRINT_VARIABLES).json()["VRAMSHIM_NVTX"] == value
    printed = launch(machine, "--print-env", "ray", "--nvtx", value).json()
    assert printed["env_vars"]["VRAMSHIM_NVTX"] == value


@pytest.fixture
def programs(machine):
    """Variables with which each of a few programs prints its name and its arguments."""
    for name in ("python", "srun", "monitor", "train.py", "test"):
        (machine.folder / name).write_text(f'#!/bin/sh\necho {name} "$@"\n')
        (machine.folder / name).chmod(0o755)
    return {"PATH": f"{machine.folder}:{os.environ['PATH']}"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--no-report true python train.py", "true is the command or belongs to --no-report"),
        ("--no-nvtx false python train.py", "belongs to --no-nvtx"),
        ("--nvtx=1 true python train.py", "belongs to --nvtx"),
        ("--oom-dump-redact true -- python train.py", "belongs to --oom-dump-redact"),
        ("--job-id srun python train.py", "--job-id needs a value (NAME), and srun is a program"),
        ("--job-id srun --quiet python train.py", "srun is a program"),
        ("--dir ./srun python train.py", "./srun is a program"),
        ("--watchdog python ./train.py", "--watchdog needs a value"),
        ("--stacks python ./train.py", "--stacks needs a value"),
        ("--exclude Xorg monitor dcgm -- python train.py", "Join its names with commas"),
        ("--exclude Xorg, monitor python train.py", "Join its names with commas"),
        ("--dir my test -- python train.py", "test is the command or belongs to --dir"),
        ("--version python train.py", "--version takes no command"),
    ],
)
def test_where_the_command_begins_is_never_guessed(machine, programs, words, message):
    result = launch(machine, *words.split(), status=1, env=programs)
    assert message in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize(
    ("options", "command"),
    [
        ("--job-id srun --", "python train.py"),
        ("--job-id=srun", "python train.py"),
        ("--job-id test", "python train.py"),
        ("--stacks python", "python train.py --dir x -- y"),
        ("--exclude monitor", "srun --quiet python"),
        ("--quiet --", "srun -- python"),
        ("", "srun -- python"),
    ],
)
def test_what_is_plain_runs(machine, programs, options, command):
    assert launch(machine, *f"{options} {command}".split(), env=programs).stdout == f"{command}\n"


def test_a_relative_folder_holds_for_children_that_start_elsewhere(machine):
    (machine.folder / "elsewhere").mkdir()
    launch(machine, "--dir=out/%j", "--job-id=j", "env", "-C", "elsewhere", *job("take=8"))
    assert len(list(machine.folder.glob("out/j/j/*.witness"))) == 1


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ([], 1, "Give a command"),
        (["--bogus", "true"], 1, "no option --bogus"),
        (["--dir", "--", "true"], 1, "--dir needs a value"),
        (["--oom-dump-count=0", "true"], 1, "cannot be '0'"),
        (["--print-env", "docker"], 1, "apptainer|deepspeed|mpirun|ray|k8s"),
        (["no-such-program"], 127, "Cannot run no-such-program: No such file"),
        (["SEED=1", "true"], 127, "put env before it"),
        (["/etc/passwd"], 126, "Permission denied"),
        (["sh", "-c", "exit 3"], 3, "nothing was recorded"),
    ],
)
def test_mistakes_are_named(machine, words, status, message):
    result = launch(machine, *words, status=status)
    assert message in result.stderr
    assert result.stdout == ""


def test_the_witness_names_the_signal_that_the_recording_cannot(machine):
    result = launch(machine, *job("take=8 kill"), status=-signal.SIGKILL)
    assert "ended by signal 9" in result.stderr
    assert "Record " in result.stderr
    (process,) = machine.report_json()["processes"]
    assert (process["ending"], process["signal"], process["exit_code"]) == ("killed", 9, None)

    (witness,) = machine.recordings.glob("*/*.witness")
    text = witness.read_text()
    for changed in ("", text.replace("witness 1", "witness 2"), text[: text.index("signal=") + 8]):
        witness.write_text(changed)
        (process,) = machine.report_json()["processes"]
        assert (process["ending"], process["signal"]) == ("killed", None)


def test_a_shells_status_is_not_its_childs(machine):
    result = launch(
        machine, "--no-report", "sh", "-c", '"$@"; exit 5', "sh", *job("take=8 kill"), status=5
    )
    assert "Record " not in result.stderr
    process = only_process(machine)
    assert (process["ending"], process["exit_code"], process["signal"]) == ("killed", None, None)
    assert process["facts"]["witness.exit_code"] == "5"


def test_the_verdict_leaves_out_the_jobs_earlier_launches(machine):
    launch(machine, "--job-id=j", "--quiet", *job("take=9999999 exit=1"), status=1)
    result = launch(machine, "--job-id=j", *job("take=8 exit=4"), status=4)
    assert "Record " in result.stderr
    assert "out of memory" not in result.stderr.lower()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1])
def test_signals_are_passed_on(machine, number):
    process = paused(machine, "take=8 pause")
    process.send_signal(number)
    process.wait()
    finish(process, -number)
    described = only_process(machine)
    assert described["signal"] == number
    assert described["facts"]["witness.received"] == str(int(number))


def test_killing_the_parent_kills_the_command(machine):
    process = paused(machine, "take=8 pause")
    name = only_process(machine)["facts"]["witness"]
    process.kill()
    assert process.stdout.read() == ""  # Its input is still open, so only death ends this.
    finish(process, -signal.SIGKILL)
    Path("/tmp", name).unlink()


def test_the_command_inherits_the_callers_signal_state(machine):
    caller = ["env", "--ignore-signal=CHLD,HUP", "--block-signal=USR2"]
    show = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
    direct = machine.run([*caller, *show], shim=False).stdout
    assert machine.run([*caller, RUN, *show], shim=False).stdout == direct


def test_ctrl_c_reaches_the_command_once_and_it_keeps_the_terminal(machine):
    script = """
import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [2, 10])
print("ready", os.tcgetpgrp(0) == os.getpgrp(), flush=True)
signal.sigwaitinfo([2])
os.kill(os.getppid(), 10)  # It comes back after any second SIGINT.
print("next", signal.sigwaitinfo([2, 10]).si_signo, flush=True)
"""
    terminal, other_end = pty.openpty()
    command = ["setsid", "--ctty", "--wait", RUN, "--quiet", sys.executable, "-I", "-c", script]
    process = subprocess.Popen(
        command, stdin=other_end, stdout=subprocess.PIPE, env=machine.variables(shim=False)
    )
    assert process.stdout.readline() == b"ready True\n"
    os.write(terminal, b"\x03")
    assert process.communicate(timeout=120)[0] == b"next 10\n"
    assert process.returncode == 0
    os.close(terminal)
    os.close(other_end)


def test_as_pid_1_it_takes_signals_and_reaps_orphans(machine):
    unshare = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    if subprocess.run([*unshare, "true"], capture_output=True, check=False).returncode != 0:
        pytest.skip("this machine allows no PID namespace")
    script = """
        orphan=$( (sleep .3; exec "$@") >/dev/null & echo $!)
        while [ -e /proc/$orphan ]; do sleep .05; done
        kill 1
        exec sleep 99
    """
    words = [RUN, "--quiet", "sh", "-c", script, "sh", *job("take=8 kill")]
    machine.run([*unshare, *words], shim=False, status=128 + signal.SIGTERM)
    assert only_process(machine)["signal"] == signal.SIGKILL


def test_the_last_moment_of_a_staged_recording_is_collected(machine):
    local = machine.folder / "local"
    local.mkdir()
    words = ["--quiet", "--staging=always", "--local-dir", local, *job("take=8 kill")]
    launch(machine, *words, status=-signal.SIGKILL)
    assert not list(local.rglob("*.vseg"))
    (process,) = machine.report_json()["processes"]
    assert (process["signal"], process["devices"][0]["driver_bytes"]) == (9, 8 << 20)


def test_prune_removes_witness_files_but_not_lookalikes(machine):
    for name in "ab":
        launch(machine, "--job-id", name, *job("take=8"))
    stranger = machine.recordings / "b" / "mine.witness"
    stranger.write_text("notes of my own\n")
    machine.report("prune", "--max-total", "0")
    assert sorted(machine.recordings.rglob("[!.]*")) == [stranger.parent, stranger]


def test_a_tree_with_a_space_in_its_path_or_no_library(machine):
    tree = machine.folder / "my tools"
    (tree / "lib").mkdir(parents=True)
    (tree / "lib" / "vramshim").symlink_to(INSTALL / "lib" / "vramshim")
    (tree / "bin").mkdir()
    program = shutil.copy(RUN, tree / "bin")
    result = machine.run([program, *job("take=8 exit=2")], shim=False, status=2)
    assert "runs without being recorded" in result.stderr
    machine.run([program, "--print-lib"], shim=False, status=1)
    library = shutil.copy(SHIM, tree / "lib")
    assert machine.run([program, "--print-lib"], shim=False).stdout == f"{library}\n"
    machine.run([program, *job("take=8")], shim=False)
    assert only_process(machine)["ending"] == "exited"


def test_print_env_gives_each_launcher_what_records(machine):
    folder = machine.folder / 'it\'s "odd"'

    def printed(launcher):
        words = ["--dir", f"{folder}/%j", "--stacks=all", "--rank=3", "--print-env", launcher]
        return launch(machine, *words).stdout

    expected = {"LD_PRELOAD": str(SHIM), "VRAMSHIM_DIR": f"{folder}/%j", "VRAMSHIM_STACKS": "all"}
    assert json.loads(printed("ray")) == {"env_vars": expected}
    assert dict(line.split("=", 1) for line in printed("deepspeed").splitlines()) == expected
    words = shlex.split(printed("mpirun"))
    assert set(words[::2]) == {"-x"}
    assert dict(word.split("=", 1) for word in words[1::2]) == expected
    pairs = re.findall(r"name: (\w+), value: (.*)\}", printed("k8s"))
    assert {name: json.loads(value) for name, value in pairs} == expected
    assert printed("k8s").count(json.dumps(str(folder)).replace('\\"', "\\u0022")) == 2

    script = ["sh", "-c", printed("apptainer") + 'exec "$@"', "sh", *PRINT_VARIABLES]
    seen = machine.run(script, shim=False, env={"APPTAINER_BIND": "/data"}).json()
    assert {name: seen[f"APPTAINERENV_{name}"] for name in expected} == expected
    assert seen["APPTAINER_BIND"] == f"/data,{INSTALL}:{INSTALL}:ro,{folder}"
    assert folder.is_dir()

    machine.run(job("take=8"), shim=False, env=expected)
    assert only_process(machine, folder)["ending"] == "exited"


# Passes variables on as DeepSpeed 0.19 does: on one node all, and on several those in its files.
DEEPSPEED = """
import os, subprocess, sys
nodes, *command = sys.argv[1:]
variables = dict(os.environ)
if nodes != "1":
    ours = ("VRAMSHIM_", "LD_PRELOAD")
    variables = {name: value for name, value in variables.items() if not name.startswith(ours)}
    for folder in (os.path.expanduser("~"), "."):
        path = os.path.join(folder, os.getenv("DS_ENV_FILE", ".deepspeed_env"))
        if os.path.isfile(path):
            variables.update(line.strip().split("=", 1) for line in open(path))
sys.exit(subprocess.call(command, env=variables))
"""


@pytest.fixture
def deepspeed(machine):
    program = machine.folder / "deepspeed"
    program.write_text(f"#!{sys.executable} -I{DEEPSPEED}")
    program.chmod(0o755)
    return program


@pytest.mark.parametrize("nodes", ["1", "2"])
def test_deepspeed_records_on_any_number_of_nodes(machine, deepspeed, nodes):
    result = launch(machine, "--", deepspeed, nodes, *job("take=8"))
    assert "nothing was recorded" not in result.stderr
    assert only_process(machine)["facts"]["witness.exit_code"] == "0"


@pytest.mark.parametrize("name", [".deepspeed_env", "my_env"])
def test_deepspeeds_workers_keep_the_users_own_variables(machine, deepspeed, name):
    home = machine.folder / "home"
    home.mkdir()
    (home / name).write_text("FAR=home\nNEAR=home")
    (machine.folder / name).write_text("NEAR=here\nLD_PRELOAD=libm.so.6\n")
    env = {"HOME": str(home)} | ({"DS_ENV_FILE": name} if name == "my_env" else {})
    seen = launch(machine, "--", deepspeed, "2", *PRINT_VARIABLES, env=env).json()
    assert (seen["FAR"], seen["NEAR"], seen["LD_PRELOAD"]) == ("home", "here", f"libm.so.6:{SHIM}")
    assert not Path(seen["DS_ENV_FILE"]).exists()


@pytest.mark.parametrize("nodes", ["1", "2"])
def test_print_env_tells_all_that_a_script_with_deepspeed_needs(machine, deepspeed, nodes):
    printed = launch(machine, "--print-env", "deepspeed")
    assert "append these lines to .deepspeed_env" in printed.stderr
    assert "under vramshim-run" in printed.stderr
    (machine.folder / ".deepspeed_env").write_text(printed.stdout)
    launch(machine, "--", "sh", "-c", '"$@"', "sh", deepspeed, nodes, *job("take=8"))
    assert only_process(machine)["ending"] == "exited"

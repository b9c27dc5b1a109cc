"""Real PyTorch under torchrun, with default settings, beside threads that trouble a preload."""

import json
from pathlib import Path

import pytest

from harness import MIB, Machine, environment
from harness.paths import CMAKE_BUILD, INSTALL, built

JOB = Path(__file__).with_name("jobs") / "soak.py"
LIBRARY = CMAKE_BUILD / "tests" / "training" / "libother_nvtx_tool.so"
CHORES = ["copy_the_working_folder", "fork", "list_libraries", "load_a_library", "poll_memory"]


def soak(machine, wrapper, seed, steps):
    """Nothing names a folder for the recording, so it goes into the one that is being copied."""
    work, copies = machine.folder / "work", machine.folder / "copies"
    work.mkdir(exist_ok=True)
    torchrun = [machine.environment.python, "-m", "torch.distributed.run", "--standalone"]
    torchrun += ["--local-addr", "127.0.0.1", "--nproc-per-node", "2"]
    job = [JOB, str(seed), str(steps), built(LIBRARY), copies]
    command = ["env", "-C", work, "-u", "VRAMSHIM_DIR", *wrapper, *torchrun, *job]
    env = {
        "LD_PRELOAD": str(built(CMAKE_BUILD / "tests" / "ranks" / "libloopback.so")),
        "OMP_NUM_THREADS": "1",
    }
    printed = machine.run(command, shim=False, env=env).stdout
    return sorted(map(json.loads, printed.splitlines()), key=lambda result: result["rank"])


@pytest.mark.framework
@pytest.mark.simulator
@pytest.mark.parametrize(
    ("seed", "steps"),
    [(1, 150), *(pytest.param(seed, 2000, marks=pytest.mark.long) for seed in range(2, 8))],
)
def test_a_job_ends_as_it_does_without_the_shim(tmp_path, seed, steps):
    machine = Machine(tmp_path, environment=environment())
    plain = soak(machine, [], seed, steps)
    assert [(rank["errors"], rank["chores"]) for rank in plain] == [([], CHORES)] * 2
    assert soak(machine, [built(INSTALL / "bin" / "vramshim-run"), "--"], seed, steps) == plain

    report = machine.report_json("explain", tmp_path / "work" / "vramshim-out")
    assert report["job"]["present_ranks"] == [0, 1]
    for process, truth in zip(report["processes"], plain, strict=True):
        assert (process["ending"], process["exit_code"]) == ("exited", 0)
        # Two steps warm up, one of them on the CPU.
        assert (process["exact"], process["lost_events"], process["steps"]) == (True, 0, steps + 2)
        for figure in ("peak_allocated_bytes", "peak_reserved_bytes"):
            assert process["devices"][0][figure] == truth[figure]
    assert report["verdict"]["cause"] == "leak"
    assert JOB.read_text().splitlines()[report["verdict"]["site"]["line"] - 1].endswith("# <- site")
    (leak,) = (finding for finding in report["findings"] if finding["kind"] == "leak")
    # A report counts what was held as the last step ended, and the last block comes after that.
    assert leak["bytes"] == (steps - 1) * 4 * MIB

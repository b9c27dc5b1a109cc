"""NVIDIA's own libraries, as far as they go without a real driver: to cuInit."""

import pytest
from cuda_jobs import NO_DEVICE, hooks, library, loader_script, run_unchanged

from harness import Machine, environment
from harness.paths import SHIM

pytestmark = pytest.mark.simulator

RUNTIMES = ["plugin_real_shared", "plugin_real_static"]
WORK = ["malloc p a 3", "malloc p b 5", "free p a", "malloc p big 99999", "last_error p"]
HOOKED = {row[0] for row in hooks("driver")}


def assert_handed_our_wrappers(machine, commands):
    command = loader_script(commands)
    machine.configure(real_runtime=True, init_error=NO_DEVICE)
    result = run_unchanged(machine, command)
    assert result.stdout.split()[0] == "loaded"

    spied = machine.run(command, env={"LD_PRELOAD": f"{library('resolver_spy')}:{SHIM}"})
    handed = [line.split()[1:] for line in spied.stderr.splitlines() if line.startswith("handed")]
    assert [each for each in handed if (each[0] in HOOKED) != (each[2] == SHIM.name)] == []
    assert {name for name, _, _ in handed} >= {
        *["cuGetProcAddress", "cuMemAlloc", "cuMemFree", "cuMemAllocAsync", "cuMemHostAlloc"],
        *["cuMemAllocManaged", "cuDevicePrimaryCtxRetain", "cuGraphLaunch", "cuLaunchKernel"],
    }
    assert not machine.recordings.exists()


@pytest.mark.parametrize("plugin", RUNTIMES)
def test_the_real_runtime_is_handed_our_wrappers(machine, plugin):
    assert_handed_our_wrappers(machine, [f"load p local {library(plugin)}", "malloc p a 3"])


@pytest.mark.framework
@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("libnccl.so.2", "ncclMemAlloc"),
        ("libcublas.so.13", "cublasCreate_v2"),
        ("libcudnn.so.9", "cudnnCreate"),
    ],
)
def test_a_library_with_a_private_runtime_is_handed_our_wrappers(machine, name, function):
    (path,) = environment().python.parents[1].glob(f"lib/*/site-packages/nvidia/*/lib/{name}")
    assert_handed_our_wrappers(machine, [f"load p local {path}", f"start p {function}"])


@pytest.mark.parametrize("plugin", RUNTIMES)
@pytest.mark.parametrize("init_error", [0, NO_DEVICE])
def test_the_real_runtime_returns_the_same_errors(machine, plugin, init_error):
    machine.configure(real_runtime=True, init_error=init_error)
    result = run_unchanged(machine, loader_script([f"load p local {library(plugin)}", *WORK]))
    assert "0" not in result.stdout.split()
    assert not machine.recordings.exists()


@pytest.mark.parametrize("plugin", RUNTIMES)
def test_the_real_runtime_answers_the_same_without_the_simulator(tmp_path, plugin):
    command = loader_script([f"load p local {library(plugin)}", *WORK])
    run_unchanged(Machine(tmp_path, gpu=None), command)

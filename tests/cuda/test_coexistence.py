"""Other tools that hook or patch the same functions keep working, and so does the shim."""

import pytest
from cuda_jobs import (
    PROGRAMS,
    assert_matches_ledger,
    changes,
    codes,
    driver_script,
    gaps,
    library,
    loader_script,
    run_unchanged,
)

from harness.gpu import MIB
from harness.paths import SHIM, SIMULATOR, TOOLCHAIN, built

pytestmark = pytest.mark.simulator

either_order = pytest.mark.parametrize("order", [1, -1], ids=["shim_first", "shim_last"])


def beside(other, order):
    return {"LD_PRELOAD": ":".join([str(SHIM), str(other)][::order])}


def runtime_job():
    load = f"load p global {library('plugin_cuda13')}"
    return loader_script([load, "malloc p a 3", "malloc p b 5", "free p a"])


@either_order
def test_a_preload_that_hooks_the_driver_sees_the_call_and_it_counts_once(machine, order):
    command = driver_script(["retain 0", "alloc a 3"], "linked")
    result = machine.run(command, env=beside(library("other_preload"), order))
    assert codes(result) == [0, 0]
    assert result.stderr.count("the other preload saw cuMemAlloc") == 1
    assert changes(machine) == [(0, 3 * MIB)]


@either_order
def test_a_preload_that_hooks_the_runtime_sees_each_call_and_it_counts_once(machine, order):
    result = run_unchanged(machine, runtime_job(), env=beside(library("other_preload"), order))
    assert result.stderr.count("the other preload saw cudaMalloc") == 2
    assert changes(machine) == [(0, 3 * MIB), (0, 5 * MIB), (0, -3 * MIB)]
    assert gaps(machine) == []


@either_order
def test_jemalloc_serves_the_job_while_it_is_recorded(machine, order):
    env = beside(built(TOOLCHAIN / "lib" / "libjemalloc.so.2"), order)
    # With or without the shim, jemalloc crashes under LD_AUDIT.
    env |= {"LD_AUDIT": "", "LD_LIBRARY_PATH": f"{SIMULATOR / 'driver'}:{SIMULATOR / 'runtime'}"}
    result = run_unchanged(machine, runtime_job(), env={**env, "MALLOC_CONF": "stats_print:true"})
    assert "jemalloc statistics" in result.stderr
    assert_matches_ledger(machine)


@pytest.mark.parametrize("scope", ["default", "next", "handle"])
def test_a_library_that_patches_what_dlsym_gave_it_sees_every_free(machine, scope):
    result = run_unchanged(machine, [built(PROGRAMS / "patching_program"), scope])
    assert result.stdout == "4\n"
    assert_matches_ledger(machine)

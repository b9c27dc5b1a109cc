"""dlsym and cuGetProcAddress answer as they do without the shim, but for its wrappers."""

import re

import pytest
from cuda_jobs import gaps, library, loader_script, run_unchanged

from harness import Machine
from harness.paths import ROOT, SHIM

pytestmark = pytest.mark.simulator

MISSING = "null with dlerror"
EXPORTS = re.findall(r"^ +(cu\w+);$", (ROOT / "shim" / "exports.map").read_text(), re.MULTILINE)


@pytest.mark.parametrize("env", [{}, {"VRAMSHIM_DISABLE": "1"}])
def test_our_exports_are_not_found_where_there_is_no_cuda(machine, env):
    assert {"cudaMalloc", "cuMemAlloc_v2"} <= set(EXPORTS)
    commands = [f"symbol main {h} {name}" for h in ("default", "next", "main") for name in EXPORTS]
    result = run_unchanged(machine, loader_script(commands), env=env)
    assert set(result.stdout.splitlines()) == {MISSING}


def test_default_and_next_keep_their_meaning_for_the_caller(machine):
    expected = {
        f"load p local {library('plugin_cuda13')}": "loaded",
        "symbol p default PluginFree": "plugin_cuda13.so",
        "symbol p next PluginFree": MISSING,
        "symbol main default PluginFree": MISSING,
        "symbol p default cudaGetLastError": "libcudart.so.13",
        "symbol p next cudaGetLastError": "libcudart.so.13",
        "symbol p default cudaMalloc": "libcudart.so.13",
        "symbol p next cudaMalloc": "libcudart.so.13",
        "symbol main p cudaMalloc": "libcudart.so.13",
        "symbol p main cudaMalloc": MISSING,
        "symbol main default cudaMalloc": MISSING,
        "symbol main next cudaMalloc": MISSING,
        "symbol main p cuMemAlloc_v2": MISSING,
        "symbol main next puts": "libc.so.6",
        "load r global libcudart.so.13": "loaded",
        "symbol main default cudaFree": "libcudart.so.13",
        "symbol main next cudaFree": "libcudart.so.13",
    }
    result = run_unchanged(machine, loader_script(expected))
    assert dict(zip(expected, result.stdout.splitlines(), strict=True)) == expected


@pytest.mark.parametrize(
    ("env", "hooked"), [({}, SHIM.name), ({"VRAMSHIM_DISABLE": "1"}, "libcuda.so.1")]
)
def test_only_hooked_functions_are_wrapped_and_looking_starts_nothing(machine, env, hooked):
    expected = {
        "load d local libcuda.so.1": "loaded",
        "symbol main d cuMemAlloc_v2": hooked,
        "symbol main d cuDevicePrimaryCtxReset": hooked,
        "symbol main d cuMemGetInfo_v2": "libcuda.so.1",
        "symbol main d cuGetExportTable": "libcuda.so.1",
        "symbol main default cuMemAlloc_v2": MISSING,
        "resolve d cuMemAlloc 13000": hooked,
        "resolve d cuMemAlloc 2000": "libcuda.so.1",
        "resolve d cuMemCreate 9000": "null",
        "resolve d cuInit 2000": "libcuda.so.1",
    }
    result = machine.run(loader_script(expected), env=env)
    assert dict(zip(expected, result.stdout.splitlines(), strict=True)) == expected
    assert not machine.recordings.exists()


def test_an_unknown_abi_passes_through_and_is_reported(tmp_path):
    machine = Machine(tmp_path, gpu=None)
    expected = {
        f"load d local {library('future_driver')}": "loaded",
        "resolve d cuMemAlloc 13000": SHIM.name,
        "resolve d cuMemAlloc 14000": "future_driver.so",
        "retain d": "0",  # Starts the recording, between the two gaps.
        "symbol main d cuMemAlloc_v3": "future_driver.so",
    }
    assert machine.run(loader_script(expected)).stdout.splitlines() == list(expected.values())
    forms = {re.search(r"cuMemAlloc[\w@]+", gap)[0] for gap in gaps(machine)}
    assert forms == {"cuMemAlloc@14000", "cuMemAlloc_v3"}

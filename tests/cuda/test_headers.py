"""Every memory function in NVIDIA's headers is hooked, or listed with the reason why not."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from cuda_jobs import hooks

from harness.paths import ROOT, TOOLCHAIN

INCLUDE = TOOLCHAIN / "targets" / "x86_64-linux" / "include"
ABOUT_MEMORY = re.compile(
    r"Mem(?!cpy|set)|[Aa]lloc|Free|Array|Ipc|Pool|Host[A-Z]|Multicast|Checkpoint|Graphics|Load|Unload"
    r"|Ctx(Create|Destroy|Attach|Detach|Retain|Release|Reset$)|DeviceReset|SetLimit|Capture"
    r"|Synchronize|Graph(AddNode|Instantiate|Upload|Launch|ExecDestroy)|ProcAddress|EntryPoint"
)
# Under this version sizes and pointers have 32 bits. Looking such a form up is reported as a gap.
WIDE_POINTERS = 3020


def unhooked():
    lines = Path(__file__).with_name("unhooked.txt").read_text().splitlines()
    return [word for line in lines if not line.startswith("#") for word in line.split()]


def driver_forms():
    typedefs = (INCLUDE / "cudaTypedefs.h").read_text()
    return set(re.findall(r"\*\s*PFN_(cu\w+?)_v(\d{4,})(_pt..)?\)", typedefs))


def runtime_forms():
    header = (INCLUDE / "cuda_runtime_api.h").read_text()
    names = re.findall(r"CUDARTAPI (cuda[A-Za-z0-9]+)\(", header)
    twins = re.findall(r"__CUDART_API_PTSZ\((cuda\w+)\)", header)
    return {(name, "") for name in names} | {(name, "_ptsz") for name in twins}


def unclassified(names):
    hooked = {row[0] for layer in ("driver", "runtime") for row in hooks(layer)}
    patterns = unhooked()
    return sorted(
        name
        for name in set(names) - hooked
        if ABOUT_MEMORY.search(name) and not any(fnmatchcase(name, each) for each in patterns)
    )


def declared():
    return {form[0] for form in driver_forms() | runtime_forms()}


def test_each_memory_function_is_hooked_or_listed():
    assert len(declared()) > 700
    assert unclassified(declared()) == []


@pytest.mark.parametrize("name", ["cuMemAllocHuge", "cudaMallocHuge", "cuMemPoolGrow"])
def test_a_new_memory_function_would_be_noticed(name):
    assert unclassified([name]) == [name]


def test_the_list_names_only_functions_that_exist_and_are_not_hooked():
    hooked = {row[0] for layer in ("driver", "runtime") for row in hooks(layer)}
    names = declared()
    for pattern in unhooked():
        matched = {name for name in names if fnmatchcase(name, pattern)}
        assert matched, pattern
        assert not matched & hooked, pattern


def test_every_form_of_a_hooked_function_is_hooked():
    driver = {(name, version, twin) for name, version, _, twin, *_ in hooks("driver")}
    widened = {name for name, version, _ in driver if int(version) == WIDE_POINTERS}
    assert {
        (name, version, twin)
        for name, version, twin in driver_forms() - driver
        if name in {row[0] for row in driver}
        and not (name in widened and int(version) < WIDE_POINTERS)
    } == set()
    runtime = {(name, twin) for name, twin, *_ in hooks("runtime")}
    names = {name for name, _ in runtime}
    assert {form for form in runtime_forms() if form[0] in names} == runtime


def test_each_hook_is_exported_under_the_name_that_the_driver_uses():
    stub = (INCLUDE.parent / "lib" / "stubs" / "libcuda.so").read_bytes()
    driver = {name + abi + twin for name, _, abi, twin, *_ in hooks("driver")}
    assert [symbol for symbol in driver if f"{symbol}\0".encode() not in stub] == []
    listed = re.findall(r"^ +(cu\w+);$", (ROOT / "shim" / "exports.map").read_text(), re.MULTILINE)
    assert set(listed) == driver | {name + twin for name, twin, *_ in hooks("runtime")}

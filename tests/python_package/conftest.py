"""The checkout's package, and made-up jobs to read with it."""

import os

import pytest

from harness import Machine, environment
from harness.paths import REPORT, ROOT, built


@pytest.fixture(scope="session")
def package_env():
    """What a process needs to import the package and find the reader."""
    return {"PYTHONPATH": str(ROOT / "python"), "VRAMSHIM_REPORT": str(built(REPORT))}


@pytest.fixture
def vramshim(package_env, monkeypatch, tmp_path):
    """The package in this process, which has no shim."""
    for name in [name for name in os.environ if name.startswith("VRAMSHIM_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("VRAMSHIM_REPORT", package_env["VRAMSHIM_REPORT"])
    monkeypatch.setenv("VRAMSHIM_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.syspath_prepend(package_env["PYTHONPATH"])
    return __import__("vramshim")


@pytest.fixture(scope="session")
def leaky(tmp_path_factory):
    """A folder with a job of two ranks that leaks until it fails."""
    machine = Machine(tmp_path_factory.mktemp("leaky"), gpu=None)
    machine.report("sample", machine.recordings, "--steps", "12", "--ranks", "2")
    return machine.recordings


@pytest.fixture(scope="session")
def extras():
    """A Python with pandas, Jupyter's kernel and the clients of W&B and Anthropic."""
    return environment("python-extras")

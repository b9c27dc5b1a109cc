"""Runs the programs of jobs/training.py once, and reads their recordings."""

import json
from pathlib import Path

import pytest

from harness import Machine

JOB = Path(__file__).parent / "jobs" / "training.py"


class Training:
    """One program that has run."""

    def __init__(self, machine, name):
        self.machine = machine
        error = machine.folder / f"{name}.error"
        assert not error.exists(), error.read_text()
        account = json.loads((machine.folder / f"{name}.json").read_text())
        self.selection = ["--pid", str(account["pid"])]
        self.result = account["result"]

    def text(self, *arguments, **options):
        return self.machine.report(*arguments, *self.selection, **options)

    def json(self, *arguments):
        return json.loads(self.text(*arguments, "--json"))

    def blocks(self, moment):
        """Those in use, by address."""
        (device,) = self.json("segments", "--at", moment)["devices"]
        pieces = (piece for segment in device["segments"] for piece in segment["blocks"])
        return {piece["address"]: piece for piece in pieces if piece["state"] == "allocated"}

    def groups(self, facet, moment):
        (device,) = self.json("top", "--by", facet, "--at", moment)["devices"]
        assert sum(group["bytes"] for group in device["groups"]) == device["allocated_bytes"]
        return device["groups"]


@pytest.fixture(scope="session")
def training(tmp_path_factory, torch_gpu, torch_env):
    machine = Machine(tmp_path_factory.mktemp("training"), torch_gpu, torch_env)
    machine.python(JOB)
    return lambda name: Training(machine, name)

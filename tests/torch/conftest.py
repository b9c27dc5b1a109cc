"""Runs the programs of jobs/behaviours.py, and reads their recordings."""

import json
from functools import cached_property
from pathlib import Path

import pytest

from harness import Machine

JOB = Path(__file__).parent / "jobs" / "behaviours.py"


class Behaviour:
    """One program that has run."""

    def __init__(self, machine, name):
        self.machine = machine
        self.stderr = (machine.folder / f"{name}.stderr").read_text()
        assert "Traceback" not in self.stderr, self.stderr
        account = json.loads((machine.folder / f"{name}.json").read_text())
        self.pid, self.result = account["pid"], account["result"]

    @staticmethod
    def frame(tag, function):
        """The frame at the job's line with that tag."""
        lines = JOB.read_text().splitlines()
        (line,) = (n for n, text in enumerate(lines, 1) if text.endswith(f"# tag: {tag}"))
        return {"file": str(JOB), "line": line, "function": function}

    def report(self, *arguments):
        return self.machine.report_json(*arguments, "--pid", str(self.pid))

    @cached_property
    def events(self):
        absent = {
            "requested_bytes": None,
            "scopes": [],
            "in_backward": False,
            "grad_enabled": False,
        }
        return [absent | event for event in self.report("history", "--stacks")["events"]]

    @cached_property
    def info(self):
        return self.report("info")["jobs"][0]["processes"][0]

    @cached_property
    def explained(self):
        return self.report("explain")["processes"][0]

    def allocations(self, requested=None):
        found = [event for event in self.events if event["kind"] == "alloc"]
        return [event for event in found if requested in (None, event["requested_bytes"])]

    def allocation(self, requested):
        (only,) = self.allocations(requested)
        return only


@pytest.fixture(scope="session")
def perform(tmp_path_factory, torch_gpu, torch_env):
    """Runs the named programs, or else all, in a new folder. Returns a way to get each."""

    def run(*names, **options):
        machine = Machine(tmp_path_factory.mktemp("behaviours"), torch_gpu, torch_env)
        machine.python(JOB, *names, **options)
        return lambda name: Behaviour(machine, name)

    return run


@pytest.fixture(scope="session")
def behaviour(perform):
    return perform()

"""Records the scripts of scripts/, each on a simulated GPU of its own."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from harness import GIB, Machine

HERE = Path(__file__).parent
SCRIPTS = HERE / "scripts"


def blamed_line(name):
    """The file of that script, and its line that is marked."""
    path = SCRIPTS / f"{name}.py"
    (line,) = (n for n, text in enumerate(path.read_text().splitlines(), 1) if "# blame" in text)
    return str(path), line


@dataclass
class Run:
    machine: Machine
    script: Path
    fixed: bool = False
    variables: dict = field(default_factory=dict)
    guise: str | None = None  # See fork_scripts.py.
    arguments: tuple = ()

    @property
    def folder(self):
        return self.machine.folder / "-".join(
            [self.script.stem, *self.arguments, *["fixed"] * self.fixed]
        )

    def job(self):
        self.folder.mkdir(parents=True)
        return {
            "script": str(self.script),
            "arguments": [*self.arguments, *["--fixed"] * self.fixed],
            "guise": self.guise,
            "log": str(self.folder / "stderr"),
            "variables": {
                "VRAMSHIM_DIR": str(self.folder / "recording"),
                "GPUSIM_DIR": str(self.folder),
                "GPUSIM_CAPACITY": str(GIB),
                **self.variables,
            },
        }

    @property
    def stderr(self):
        return (self.folder / "stderr").read_text()

    def text(self, verb):
        return self.machine.report(verb, self.folder / "recording")

    def json(self, verb):
        return self.machine.report_json(verb, self.folder / "recording")

    @cached_property
    def explained(self):
        return self.json("explain")


def record(machine, runs):
    jobs = machine.folder / "jobs.json"
    jobs.write_text(json.dumps([run.job() for run in runs]))
    machine.python(HERE / "fork_scripts.py", jobs)

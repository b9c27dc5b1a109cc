"""Logs a report in the middle of a run, and then from the command line."""

import json
import sys

import wandb

import vramshim
from vramshim.__main__ import main

report = vramshim.load(sys.argv[1])
facts = {}
try:
    report.log_to_wandb()
except vramshim.Error as error:
    facts["no_run"] = str(error)
with wandb.init(project="memory") as run:
    assert run.offline and run.settings.x_disable_stats
    run.log({"loss": 1.0})
    before = run.step
    report.log_to_wandb()
    facts["steps"] = [before, run.step]
    facts["folder"] = run.dir
    keys = ("vramshim/cause", "vramshim/peak_allocated_bytes")
    facts["summary"] = {key: run.summary[key] for key in keys}
assert main(["wandb", sys.argv[1], "--project", "memory", "--run-id", "died"]) == 0
print(json.dumps(facts))

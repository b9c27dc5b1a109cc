"""Asks the mock for second opinions, and prints what came of each."""

import contextlib
import io
import json
import os
import sys
import typing

import anthropic

import vramshim
from vramshim.__main__ import main

report = vramshim.load(sys.argv[1])
findings = list(report.findings)


def outcome(**options):
    try:
        return str(report.second_opinion(**options))
    except vramshim.Error as error:
        return str(error)


summary = report.redacted_summary()
opinion = report.second_opinion()
facts = {
    "listed": typing.get_args(typing.get_args(anthropic.types.Model)[0]),
    "summary": summary,
    "opinion": [opinion.model, opinion.text, opinion.complete],
    "findings_unchanged": report.findings == findings,
    **{model: outcome(model=model) for model in ("wordy", "unknown", "refused", "bad", "silent")},
}
with contextlib.redirect_stdout(io.StringIO()) as printed:
    assert main(["ask", sys.argv[1], "--json", "--model", "chosen"]) == 0
sys.stdin = io.StringIO("\n")
facts["unconfirmed"] = main(["ask", sys.argv[1], "--confirm"])
del os.environ["ANTHROPIC_API_KEY"]
print(json.dumps({**facts, "json": json.loads(printed.getvalue()), "no_key": outcome()}))

"""docs/reference.md, from the programs' own option tables. Started by scripts/reference."""

from __future__ import annotations

import itertools
import re
import sys
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path

from packager import commands, project
from packager.commands import Option, Program, Verb

PAGE = project.ROOT / "docs" / "reference.md"

_OPENING = """\
# Command reference

`scripts/reference` writes this page from `--help --json`, and a test holds it to that.
[Reading a recording](reports.md) explains moments, figures and exit statuses."""


def _escape(text: str) -> str:
    return re.sub(r"([|*<])", r"\\\1", text)


def _prose(text: str) -> str:
    return textwrap.fill(_escape(text), 100, break_on_hyphens=False)


def _usage(option: Option) -> str:
    words = ", ".join(option.names) + (f" {option.value}" if option.value else "")
    return f"`{words}`".replace("|", r"\|")


def _table(options: Iterable[Option]) -> str:
    rows = [f"| {_usage(option)} | {_escape(option.help)} |" for option in options]
    return "\n".join(["| Option | Does |", "|---|---|", *rows]) if rows else ""


def _details(text: str) -> Iterator[str]:
    """Indented lines keep their layout."""
    lines = filter(None, text.splitlines())
    for is_indented, group in itertools.groupby(lines, lambda line: line.startswith(" ")):
        joined = "\n".join(group)
        yield f"```text\n{textwrap.dedent(joined)}\n```" if is_indented else _prose(joined)


def _verb(verb: Verb, shown_above: list[Option], usual_operands: str) -> Iterator[str]:
    operands = f" It takes `{verb.operands}`." if verb.operands else " It takes no path."
    yield f"### `{verb.name}`"
    yield _prose(f"{verb.summary}.{'' if verb.operands == usual_operands else operands}")
    yield _table(option for option in verb.options if option not in shown_above)
    yield from _details(verb.details)


def page(report: Program, run: Program) -> str:
    default, verbs = report.verbs[0], report.verbs
    universal = [
        option
        for option in default.options
        if all(option.name in (own.name for own in verb.options) for verb in verbs)
    ]
    reading = [
        option
        for option in default.options
        if option not in universal and sum(option in v.options for v in verbs) > len(verbs) / 2
    ]
    others = [verb for verb in verbs if not set(reading) <= set(verb.options)]
    parts = [
        _OPENING,
        f"## {run.name}",
        f"```text\n{run.usage}\n```",
        _prose(f"{run.description} Each [setting](settings.md) has a flag too."),
        _table(option for option in run.options if not option.variable),
        f"## {report.name}",
        f"```text\n{report.usage}\n```",
        _prose(f"{report.description} The verbs share these options:"),
        _table(universal),
        _prose(f"All but {', '.join(f'`{verb.name}`' for verb in others)} have these too:"),
        _table(reading),
    ]
    for verb in verbs:
        parts += _verb(verb, universal + ([] if verb in others else reading), default.operands)
    return "\n\n".join(filter(None, parts)) + "\n"


def page_for(folder: Path) -> str:
    """`folder` holds the programs."""
    return page(*(commands.describe(folder / name) for name in project.PROGRAMS))


if __name__ == "__main__":
    PAGE.write_text(page_for(Path(sys.argv[1])), encoding="utf-8")

"""The programs' verbs and options, as they describe themselves with --help --json."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any

from packager.project import output_of


class Completes(Enum):
    NOTHING = "nothing"
    FILES = "files"
    FOLDERS = "folders"
    PROGRAMS = "programs"


_PLACEHOLDERS = {
    "FILE": Completes.FILES,
    "PATH": Completes.FILES,
    "DIR": Completes.FOLDERS,
    "FOLDER": Completes.FOLDERS,
    "COMMAND": Completes.PROGRAMS,
}
_WORD = r"[a-z0-9][a-z0-9_-]*"


@dataclass(frozen=True)
class Option:
    name: str
    help: str
    letter: str | None = None
    value: str | None = None  # Its placeholder. None for a switch.
    choices: tuple[str, ...] = ()
    variable: str | None = None  # For a setting.
    default: str | None = None

    @property
    def names(self) -> list[str]:
        return [f"-{self.letter}", self.name] if self.letter else [self.name]

    @property
    def completes(self) -> Completes:
        return _PLACEHOLDERS.get(self.value or "", Completes.NOTHING)


@dataclass(frozen=True)
class Verb:
    name: str
    summary: str
    operands: str
    details: str
    options: list[Option]

    @property
    def completes(self) -> Completes:
        if not self.operands:
            return Completes.NOTHING
        return Completes.FOLDERS if self.operands.strip("[.]") == "FOLDER" else Completes.FILES


@dataclass(frozen=True)
class Program:
    name: str
    usage: str
    description: str
    options: list[Option]
    verbs: list[Verb]  # The first is the default.


def _choices(value: str, help_text: str, details: str) -> tuple[str, ...]:
    """From "a|b", from the list "Formats:" for FORMAT, or from the words that MOMENT lists."""
    if re.fullmatch(rf"{_WORD}(\|{_WORD})+", value):
        return tuple(value.split("|"))
    if listed := re.search(rf"^{re.escape(value.capitalize())}s:((\n  .*)+)", details, re.M):
        return tuple(re.findall(rf"^  ({_WORD}) ", listed[1], re.M))
    if value == "MOMENT":
        return tuple(re.findall(rf"\b({_WORD}),", help_text))
    return ()


def _options(holder: dict[str, Any]) -> list[Option]:
    details = holder.get("details") or ""
    return [
        Option(**each, choices=_choices(each["value"] or "", each["help"], details))
        for each in holder.get("options", [])
    ]


def describe(program: Path) -> Program:
    table = json.loads(output_of([program, "--help", "--json"]))
    verbs = [
        Verb(v["name"], v["summary"], v["operands"] or "", v["details"] or "", _options(v))
        for v in table.get("verbs", [])
    ]
    return Program(program.name, table["usage"], table["description"], _options(table), verbs)

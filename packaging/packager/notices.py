"""The licence notices, held to what the build really took from the toolchain."""

from __future__ import annotations

import json
import os
import textwrap
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packager.project import CMAKE_BUILD, ROOT, PackagingError, output_of

TABLE = ROOT / "packaging" / "notices.toml"
_TEXTS = ROOT / "packaging" / "licenses"
_HEAD = """vramshim is under the MIT licence, which is in LICENSE. It comes with the
following work of others, each under its own licence. The libraries are
conda-forge's builds, with only their debug information and search path changed.
Where no file is named, the work is built into a program.
"""


@dataclass(frozen=True)
class Toolchain:
    folder: Path
    versions: dict[str, str]
    owners: dict[str, str]  # The package of each file, by its path within the folder.

    @staticmethod
    def read(folder: Path) -> Toolchain:
        records = [json.loads(path.read_bytes()) for path in folder.glob("conda-meta/*.json")]
        versions = {record["name"]: record["version"] for record in records}
        owners = {file: record["name"] for record in records for file in record["files"]}
        return Toolchain(folder.resolve(), versions, owners)

    def owner(self, path: str | Path) -> str | None:
        return self.owners.get(os.path.realpath(path).removeprefix(f"{self.folder}/"))


def build_inputs(toolchain: Toolchain) -> set[str]:
    """Every header, library and embedded file that went into the product."""
    ninja: list[str | Path] = [toolchain.folder / "bin" / "ninja", "-C", CMAKE_BUILD, "-t"]
    inputs = output_of([*ninja, "inputs", "--no-shell-escape", "product"]).splitlines()
    objects = [name for name in inputs if name.endswith(".o")]
    lines = output_of([*ninja, "deps", *objects]).splitlines()
    names = {*inputs, *(line.strip() for line in lines if line.startswith(" "))}
    paths = (os.path.normpath(CMAKE_BUILD / name) for name in names)
    # A program that the build runs leaves nothing of its own.
    return {path for path in paths if not path.startswith(f"{toolchain.folder}/bin/")}


def _entry(notice: dict[str, Any], version: str, libraries: list[str]) -> str:
    rows = {
        "Licence": f"{notice['license']}, in {' and '.join(notice['texts'])}",
        "Source": notice["source"].format(version=version),
        "Files": f"In lib/vramshim: {', '.join(libraries)}" if libraries else "",
        "Note": notice.get("remark", ""),
    }
    lines = [
        textwrap.fill(
            text,
            80,
            initial_indent=f"  {label:9}",
            subsequent_indent=" " * 11,
            break_long_words=False,
            break_on_hyphens=False,
        )
        for label, text in rows.items()
        if text
    ]
    return "\n".join([f"{notice['name']} {version}", *lines, ""])


def collect(
    toolchain: Toolchain, libraries: Iterable[str], inputs: Iterable[str], table: Path = TABLE
) -> dict[str, Path | str]:
    """The files of the licence folder. `libraries` are the names of the bundled ones."""
    listed = tomllib.loads(table.read_text(encoding="utf-8"))
    noticed = {package for notice in listed["notice"] for package in notice["packages"]}
    bundled = {name: toolchain.owner(toolchain.folder / "lib" / name) for name in sorted(libraries)}
    missing = {owner or name: name for name, owner in bundled.items() if owner not in noticed}
    for path in sorted(inputs):
        owner = toolchain.owner(path)
        if owner and owner not in noticed and owner not in listed["nothing_shipped"]:
            missing.setdefault(owner, path)
    if missing:
        names = "".join(f"\n  {package}, for {file}" for package, file in missing.items())
        raise PackagingError(f"these have no licence notice. Add each to {table}:{names}")

    files: dict[str, Path | str] = {"LICENSE": ROOT / "LICENSE"}
    entries = [_HEAD]
    for notice in listed["notice"]:
        own = [name for name, owner in bundled.items() if owner in notice["packages"]]
        entries.append(_entry(notice, toolchain.versions[notice["packages"][0]], own))
        files |= {name: _TEXTS / name for name in notice["texts"]}
    return {**files, "NOTICE": "\n".join(entries)}

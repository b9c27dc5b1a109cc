"""The reader's answers, as Python values. Field names are those of its JSON."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from vramshim._errors import import_extra

Item = TypeVar("Item")


@dataclass(frozen=True)
class Frame:
    file: str
    line: int | None
    function: str | None

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}:{self.line}"
        return " in ".join(filter(None, (place, self.function)))


@dataclass(frozen=True)
class Verdict:
    cause: str
    summary: str
    site: Frame | None
    detail: str | None
    advice: str | None
    command: str | None = None
    variable: str | None = None  # The path to what holds the memory, such as `metric.scores[*]`.

    def __str__(self) -> str:
        return self.summary


@dataclass(frozen=True)
class Finding:
    kind: str
    severity: str
    summary: str
    bytes: int | None
    site: Frame | None
    advice: str | None
    rank: int | None
    pid: int | None
    device: int | None
    evidence: dict[str, Any]
    variable: str | None = None

    def __str__(self) -> str:
        return self.summary


@dataclass(frozen=True)
class Holder:
    """A line, and the blocks that it held."""

    site: Frame | None
    bytes: int
    count: int


def build(kind: type[Item], fields: Mapping[str, Any]) -> Item:
    """Makes one of the classes above. A newer reader's further keys are left out."""
    values = {field.name: fields.get(field.name) for field in dataclasses.fields(kind)}  # type: ignore[arg-type]
    if site := values.get("site"):
        values["site"] = build(Frame, site)
    return kind(**values)


class Rows(list[Item]):
    """A list that can also be had as a table."""

    def to_pandas(self) -> Any:
        """A DataFrame. Nested fields become columns such as `site.line` and `values.loss`."""
        pandas = import_extra("pandas")
        return pandas.DataFrame(
            {name: _column(pandas, values) for name, values in columns_of(self).items()}
        )


def columns_of(rows: list[Any]) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {}
    for number, row in enumerate(rows):
        for name, value in _flatten(row, ""):
            if name not in columns:
                columns[name] = [None] * len(rows)
            columns[name][number] = value
    # A `site` that is null in one row is no column beside the `site.file` of the others.
    parents = {name.rpartition(".")[0] for name in columns}
    return {
        name: values
        for name, values in columns.items()
        if name not in parents or any(value is not None for value in values)
    }


def _flatten(row: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in (row if isinstance(row, dict) else vars(row)).items():
        if isinstance(value, (dict, Frame)):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _column(pandas: Any, values: list[Any]) -> Any:
    known = [value for value in values if value is not None]
    if known and len(known) < len(values) and all(type(value) is int for value in known):
        # With gaps pandas would turn to floats, which round addresses.
        return pandas.array(values, dtype="UInt64" if max(known) >= 1 << 63 else "Int64")
    return values


def format_size(size: int) -> str:
    for shift, unit in ((40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")):
        if abs(size) >= 1 << shift:
            value = size / (1 << shift)
            return f"{value:.{1 if abs(value) >= 100 else 2}f} {unit}"
    return f"{size} B"

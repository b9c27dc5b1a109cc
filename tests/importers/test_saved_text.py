"""A text file as people and spreadsheets save it gives the same report as the clean one."""

import csv
import json
import re
from datetime import datetime

import pytest
from made_telemetry import (
    caveats,
    lines,
    process_of,
    queried,
    rows_of,
    save,
    table,
    tracked,
    watched,
)

from harness import MIB

TABLES = {"stormlog csv": rows_of(tracked()), "nvidia-smi": queried()}
FILES = {name: table(rows) for name, rows in TABLES.items()} | {
    "stormlog json": json.dumps(tracked(), indent=2, ensure_ascii=False) + "\n",
    "stormlog lines": lines(tracked()),
    "vramwatch": lines(watched()),
}

TEXT_CHANGES = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-le"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n"),
    "no final newline": lambda text: text.rstrip("\n"),
    "markdown": lambda text: f"```text\n{text}```\n",
    "title": lambda text: "Memory of run 7, June\n\n" + text,
}
TABLE_CHANGES = {
    "semicolons": lambda rows: table(rows, delimiter=";"),
    "sep line": lambda rows: "sep=;\n" + table(rows, delimiter=";"),
    "tabs": lambda rows: table(rows, delimiter="\t"),
    "all quoted": lambda rows: table(rows, quoting=csv.QUOTE_ALL),
    "empty rows": lambda rows: table([*rows[:2], [""] * len(rows[0]), *rows[2:], ["", ""]]),
    "empty columns": lambda rows: table([[*row, "", ""] for row in rows]),
    "row numbers": lambda rows: table([[i or "", *row] for i, row in enumerate(rows)]),
    "columns reversed": lambda rows: table([row[::-1] for row in rows]),
    "split unit": lambda rows: table(rows).replace("[MiB]", "[Mi B]"),
    "upper case": lambda rows: table([[name.upper() for name in rows[0]], *rows[1:]]),
    "spaced names": lambda rows: table([[n.replace("_", " ").title() for n in rows[0]], *rows[1:]]),
    "joined files": lambda rows: table([*rows[:3], rows[0], *rows[3:]]),
}


def everything(machine, content):
    path = save(machine, content)
    return machine.report_json(path), machine.report("history", path)


@pytest.mark.parametrize("name", FILES)
def test_encodings_line_endings_and_titles(machine, name):
    clean = everything(machine, FILES[name])
    for kind, change in TEXT_CHANGES.items():
        assert everything(machine, change(FILES[name])) == clean, kind


@pytest.mark.parametrize("name", TABLES)
def test_tables_from_a_spreadsheet(machine, name):
    clean = everything(machine, FILES[name])
    for kind, change in TABLE_CHANGES.items():
        assert everything(machine, change(TABLES[name])) == clean, kind


@pytest.mark.parametrize(
    "size", ["20,137", "20.137 MiB", "20 137", "20\u00a0137\u00a0MiB", "20137,0"]
)
def test_grouped_digits(machine, size):
    process = process_of(machine, save(machine, f"index;memory.used [MiB]\n0;{size}\n"))
    assert process["devices"][0]["peak_sampled_bytes"] == 20137 * MIB


def test_spellings_of_a_date(machine):
    def started(spelling):
        time = datetime(2025, 6, 13, 13, 27, 52).strftime(spelling)
        path = save(machine, table([["timestamp", "memory.used [MiB]"], [time, 5]]))
        return re.findall(r"Started +(.*)", machine.report("info", path))

    clean = started("%Y/%m/%d %H:%M:%S.000")
    assert clean
    for spelling in [
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y-%m-%d 15:%M:%S+02:00",
        "%d.%m.%Y %H:%M:%S,0",
        "%m/%d/%y %I:%M:%S %p",
        "%d-%b-%Y %H:%M:%S",
        "%B %d, %Y %H:%M:%S",
        "%a %b %d %H:%M:%S UTC %Y",
        "%Y%m%d %H:%M:%S",
        "1749821272",
    ]:
        assert started(spelling) == clean, spelling


@pytest.mark.parametrize("name", [*FILES, "no units"])
def test_a_last_line_that_is_cut_short_is_left_out(machine, name):
    text = FILES.get(name) or FILES["nvidia-smi"].replace(" MiB", "")
    whole = process_of(machine, save(machine, text))
    for lost in (6, 25) if name in FILES else (2, 4):
        process = process_of(machine, save(machine, text[:-lost]))
        assert "ends in the middle of a record" in caveats(process)
        assert whole["events"] - 4 <= process["events"] < whole["events"]

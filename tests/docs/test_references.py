"""The references say what the programs say about themselves."""

import re

from pages import PAGES

from harness.paths import INSTALL, ROOT, built
from packager import commands, reference
from packager.project import PROGRAMS


def programs():
    return [commands.describe(built(INSTALL / "bin" / name)) for name in PROGRAMS]


def test_the_command_reference_is_current():
    assert reference.PAGE.read_text() == reference.page(*programs()), "run scripts/reference"


def test_the_command_reference_has_every_option_where_it_applies():
    report, run = programs()
    opening, *sections = reference.PAGE.read_text().split("\n### ")
    for verb, section in zip(report.verbs, sections, strict=True):
        shared = opening.partition(f"## {report.name}")[2]
        assert section.startswith(f"`{verb.name}`")
        for option in verb.options:
            assert re.search(rf"^\| `(-\w, )?{option.name}[ `]", shared + section, re.M), option
    assert all(option.variable or option.name in opening for option in run.options)


def test_the_table_of_settings_has_each_with_its_flag_and_default():
    page = (ROOT / "docs" / "settings.md").read_text()
    rows = re.findall(r"^\| `(VRAMSHIM_\w+)` \| `(--[\w-]+)` \| (?:`(.*?)` )?\|", page, re.M)
    settings = [option for option in programs()[1].options if option.variable]
    assert rows == [(each.variable, each.name, each.default or "") for each in settings]


def test_every_variable_that_the_manual_names_is_read_somewhere():
    sources = [
        path.read_text()
        for folder in ("common", "launcher", "recorder", "shim", "reader", "python")
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".h", ".cc", ".py")
    ]
    known = set(re.findall(r'"(VRAMSHIM_\w+)"', "".join(sources)))
    named = {name for page in PAGES for name in re.findall(r"VRAMSHIM_\w+", page.read_text())}
    families = tuple(name for name in known if name.endswith("_"))
    assert {name for name in named - known if not name.startswith(families)} == set()

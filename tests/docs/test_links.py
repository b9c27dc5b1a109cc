"""Every link of the manual leads somewhere, and the README leads to every page."""

import re

import pytest
from pages import PAGES, README, prose


def links(text):
    """Those within the checkout, each as a path and an anchor."""
    targets = re.findall(r"\]\(([^)]*)\)", text)
    return [target.partition("#")[::2] for target in targets if "://" not in target]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_anchors_resolve(page):
    broken = []
    for path, anchor in links(prose(page)):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def test_the_readmes_table_has_every_page():
    table = prose(README).partition("\n## Manual\n")[2]
    assert set(PAGES) - {README.parent / path for path, _ in links(table)} == {README}

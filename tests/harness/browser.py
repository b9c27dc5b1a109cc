"""Debian's Chromium, without a window, driven by Playwright."""

import importlib
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness import debian
from harness.environments import environment

# The first looks for the second beside itself, even where that is installed.
PACKAGES = ["chromium-headless-shell", "chromium-common", "fonts-dejavu-core"]
FONTS = """<fontconfig>
<dir>{tree}/usr/share/fonts</dir><dir>/usr/share/fonts</dir><cachedir>{tree}/font-cache</cachedir>
</fontconfig>"""


def playwright() -> Any:
    """Its synchronous API, from an environment of its own."""
    packages = environment("playwright").as_library()["PYTHONPATH"]
    if packages not in sys.path:
        sys.path.append(packages)
    return importlib.import_module("playwright.sync_api")


def unpacked_chromium() -> tuple[Path, dict[str, str]]:
    """With the libraries that this machine lacks, and the variables under which it finds them."""
    tree = debian.unpacked("chromium", debian.with_missing_dependencies(PACKAGES))
    (tree / "fonts.conf").write_text(FONTS.format(tree=tree))
    folders = {file.parent for file in tree.rglob("lib*.so*") if "linux-gnu" in str(file.parent)}
    variables = {
        "LD_LIBRARY_PATH": ":".join(map(str, sorted(folders))),
        "FONTCONFIG_FILE": str(tree / "fonts.conf"),
    }
    return tree / "usr/lib/chromium/chromium-headless-shell", variables


@contextmanager
def chromium() -> Iterator[Any]:
    """Yields Playwright's Browser, of a Chromium on PATH or else of one that it unpacks."""
    installed = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    program, variables = (Path(installed), {}) if installed else unpacked_chromium()
    with playwright().sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=program,
            env={**os.environ, **variables},
            args=["--disable-gpu"],
            timeout=300_000,
        )
        try:
            yield browser
        finally:
            browser.close()

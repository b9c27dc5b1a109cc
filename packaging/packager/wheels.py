"""Has scikit-build-core write the wheel and the source archive, as pyproject.toml sets out."""

from __future__ import annotations

import contextlib
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from scikit_build_core import build

from packager import archives, portability, project
from packager.archives import Members

# The parts of a wheel that are installed elsewhere than among the packages.
DATA = "${SKBUILD_DATA_DIR}"
METADATA = "${SKBUILD_METADATA_DIR}"
_SCRIPTS = "${SKBUILD_SCRIPTS_DIR}"


def _write(folder: Path, hook: Callable[[str], str]) -> Path:
    """The file appears in `folder` whole or not at all."""
    with tempfile.TemporaryDirectory(prefix="vramshim-package-") as scratch:
        with contextlib.chdir(project.ROOT), contextlib.redirect_stdout(sys.stderr):
            name = hook(scratch)
        with archives.whole_file(folder / name) as stream:
            stream.write(Path(scratch, name).read_bytes())
    return folder / name


def write_wheel(folder: Path, members: Members, with_package: bool = True) -> Path:
    """It holds the members, the programs' launchers and the Python package."""
    launchers = {f"{_SCRIPTS}/{program}": project.LAUNCHER for program in project.PROGRAMS}

    def hook(scratch: str) -> str:
        settings: dict[str, str | list[str]] = {"wheel.tags": f"py3-none-{portability.PLATFORM}"}
        if not with_package:
            settings["wheel.packages"] = []
        # A file can be named for only one place, so each member gets a copy of its own.
        for number, (name, member) in enumerate({**members, **launchers}.items()):
            copy = Path(scratch, str(number))
            if isinstance(member, str):
                copy.write_text(member, encoding="utf-8")
            else:
                shutil.copy(member, copy)
            settings[f"wheel.force-include.{copy}"] = name
        return str(build.build_wheel(scratch, settings))

    return _write(folder, hook)


def write_editable_wheel(folder: Path) -> Path:
    """It links to the checkout, so an edit, or a later scripts/build, takes effect at once.

    The package is put together from links in build/editable, which leaves python/ as it is.
    scikit-build-core's own editable wheel would hold a copy of the programs.
    """
    package = project.ROOT / "build" / "editable" / project.NAME
    shutil.rmtree(package, ignore_errors=True)
    package.mkdir(parents=True)
    for source in project.PYTHON_PACKAGE.iterdir():
        if source.name != "__pycache__":
            (package / source.name).symlink_to(source)
    (package / "_tree").symlink_to(project.ROOT / "build" / "install")
    return write_wheel(folder, {f"{project.NAME}.pth": f"{package.parent}\n"}, with_package=False)


def write_source_archive(folder: Path) -> Path:
    return _write(folder, build.build_sdist)

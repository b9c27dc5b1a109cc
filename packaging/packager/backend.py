"""The build backend that pip calls (PEP 517 and 660). The work is done by scripts/.

`--config-settings cache=FOLDER` keeps the toolchain there, for a source that pip throws away.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Optional

from packager import archives, project
from packager.project import ROOT

Settings = Optional[Mapping[str, str]]


def _run_script(name: str, *arguments: str, settings: Settings) -> None:
    cache = ROOT / ".cache"
    if (chosen := (settings or {}).get("cache")) and not cache.exists():
        folder = Path(chosen).expanduser()
        if not folder.is_absolute():
            sys.exit(f"cache={chosen} is relative, and pip builds elsewhere: give a whole path")
        folder.mkdir(parents=True, exist_ok=True)
        cache.symlink_to(folder)
    # pip's isolation hides every installed package, and so pip itself, which may have to fetch
    # the toolchain. This Python is also more likely to be a recent one than the system's.
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    variables["PATH"] = f"{Path(sys.executable).parent}:{variables.get('PATH', os.defpath)}"
    command = [str(ROOT / "scripts" / name), *arguments]
    if subprocess.run(command, env=variables, stdin=subprocess.DEVNULL).returncode != 0:
        sys.exit(f"scripts/{name} failed, for the reason above")


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: Settings = None
) -> str:
    for name, text in archives.dist_info().items():
        path = Path(metadata_directory, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(str(text), encoding="utf-8")
    return f"{archives.stem()}.dist-info"


prepare_metadata_for_build_editable = prepare_metadata_for_build_wheel


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    _run_script("package", "-o", wheel_directory, "wheel", settings=config_settings)
    return archives.wheel_name()


def build_sdist(sdist_directory: str, config_settings: Settings = None) -> str:
    try:
        return archives.write_source_archive(Path(sdist_directory)).name
    except project.PackagingError as error:
        sys.exit(str(error))


def build_editable(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    """Links to the checkout, so an edit, or a later scripts/build, takes effect at once.

    The package is put together from links in build/editable, which leaves python/ as it is.
    """
    _run_script("build", settings=config_settings)
    package = ROOT / "build" / "editable" / project.NAME
    shutil.rmtree(package, ignore_errors=True)
    package.mkdir(parents=True)
    for source in project.PYTHON_PACKAGE.iterdir():
        if source.name != "__pycache__":
            (package / source.name).symlink_to(source)
    tree = ROOT / "build" / "install"
    (package / "_tree").symlink_to(tree)

    _run_script("build", "wheel_launcher", settings=config_settings)
    members: dict[str, Path | str] = {f"{project.NAME}.pth": f"{package.parent}\n"}
    members |= archives.launchers()
    return archives.write_wheel(Path(wheel_directory), members).name

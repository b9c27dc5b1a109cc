"""Started by scripts/package, with the toolchain's folder as its first argument."""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from packager import archives, commands, completions, manual, notices, portability, project, wheels
from packager.archives import Members
from packager.project import ROOT, PackagingError, files_under

KINDS = ("tarball", "wheel", "source", "editable")


def under(prefix: str, members: Members) -> Members:
    return {f"{prefix}/{name}": member for name, member in members.items()}


class Release:
    """What the tarball and the wheel have in common."""

    def __init__(self, toolchain_folder: Path, scratch: Path) -> None:
        toolchain = notices.Toolchain.read(toolchain_folder)
        tools = toolchain_folder / "bin"
        # Not build/install, which may hold a site's settings or libraries of an earlier build.
        install = ["--install", str(project.CMAKE_BUILD), "--prefix", str(scratch)]
        project.output_of(["env", "-u", "DESTDIR", tools / "cmake", *install])
        portability.check(scratch, project.LAUNCHER)
        libraries = [path.name for path in scratch.glob("lib/vramshim/*")]
        self.licenses = notices.collect(toolchain, libraries, notices.build_inputs(toolchain))

        report, run = (commands.describe(scratch / "bin" / name) for name in project.PROGRAMS)
        self.shared = manual.pages(report, run) | completions.scripts(report)
        self.shared |= completions.scripts(run)
        self.tree = {
            **{name.removeprefix("./"): path for name, path in files_under(scratch, ".").items()},
            **under("share/licenses/vramshim", self.licenses),
            **under("share/doc/vramshim", manual.files()),
        }

    def write_tarball(self, folder: Path) -> Path:
        members = {
            **self.tree,
            **self.shared,
            **files_under(project.PYTHON_PACKAGE, "lib/python/vramshim"),
            f"share/modulefiles/vramshim/{project.version()}": ROOT / "packaging" / "modulefile",
        }
        stem = f"{project.NAME}-{project.version()}"
        return archives.write_tar(folder / f"{stem}-linux-x86_64.tar.gz", under(stem, members))

    def write_wheel(self, folder: Path) -> Path:
        members = {
            **under("vramshim/_tree", self.tree),
            **under(wheels.DATA, self.shared),
            **under(f"{wheels.METADATA}/licenses", self.licenses),
        }
        return wheels.write_wheel(folder, members)


def build(*targets: str) -> None:
    command = [str(ROOT / "scripts" / "build"), *targets]
    if subprocess.run(command, stdout=sys.stderr).returncode != 0:
        raise PackagingError("the build failed, for the reason above")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/package")
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "dist", metavar="FOLDER")
    parser.add_argument("kinds", nargs="*", choices=KINDS)
    options = parser.parse_args(sys.argv[2:])
    kinds = options.kinds or ["tarball", "wheel"]
    if "source" in kinds:
        print(wheels.write_source_archive(options.output))
    if "editable" in kinds:
        build()
        build("wheel_launcher")
        print(wheels.write_editable_wheel(options.output))
    if {"tarball", "wheel"}.isdisjoint(kinds):
        return
    build("product", "wheel_launcher")
    with tempfile.TemporaryDirectory(prefix="vramshim-package-") as scratch:
        release = Release(Path(sys.argv[1]), Path(scratch))
        if "tarball" in kinds:
            print(release.write_tarball(options.output))
        if "wheel" in kinds:
            print(release.write_wheel(options.output))


if __name__ == "__main__":
    try:
        main()
    except (PackagingError, OSError) as error:
        sys.exit(f"package: {error}")

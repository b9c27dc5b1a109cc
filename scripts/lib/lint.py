"""Sorts files by language and runs the pinned linters on them. Started by scripts/lint."""

import argparse
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import layers
import tidy
from harness.environments import environment
from harness.paths import ROOT, HarnessError

C_FAMILY = (".h", ".cc", ".c")
PAGE = Path("reader/output/page/source")
IGNORED_FOLDERS = ("build", "dist", "__pycache__", "vramshim-out")


def files_under(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found: list[Path] = []
    for folder, subfolders, names in os.walk(path):
        subfolders[:] = [
            name
            for name in subfolders
            if name not in IGNORED_FOLDERS and (name == ".ci" or not name.startswith("."))
        ]
        found += (file for name in names if (file := Path(folder, name)).is_file())
    return sorted(found)


def language(file: Path) -> str | None:
    if file.suffix in C_FAMILY:
        return "c"
    with file.open("rb") as stream:
        first_line = stream.readline(100)
    interpreter = first_line if first_line.startswith(b"#!") else b""
    if file.suffix == ".py" or b"python" in interpreter:
        return "python"
    if file.suffix == ".sh" or interpreter.rstrip().endswith(b"sh"):
        return "shell"
    return None


def is_typed(file: Path) -> bool:
    return not file.is_relative_to("tests") or file.is_relative_to("tests/harness")


def run(tools: Path, command: Sequence[str], files: Sequence[Path]) -> bool:
    if not files:
        return True
    words = [str(tools / command[0]), *command[1:], *map(str, files)]
    return subprocess.run(words, check=False).returncode == 0


def check_page(fix: bool) -> dict[str, bool]:
    """Its modules are typed together, so all are checked if any is named."""
    tools = environment("page-lint").python.parent
    tsc = tools.parent / "lib/node_modules/typescript/bin/tsc"
    biome = [str(tools / "biome"), "check", "--error-on-warnings", *(["--write"] if fix else [])]
    linted = subprocess.run(biome, cwd=PAGE, capture_output=True, text=True, check=False)
    if linted.returncode != 0:
        print(linted.stdout + linted.stderr)
    return {"biome": linted.returncode == 0, "tsc": run(tools, ["node", str(tsc), "-p"], [PAGE])}


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/lint")
    parser.add_argument("--fix", action="store_true")
    parser.add_argument("--no-tidy", action="store_true")
    parser.add_argument("--stamps", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("files", nargs="*", type=Path, default=[ROOT])
    options = parser.parse_intermixed_args()
    for path in options.files:
        if not path.exists() or not path.resolve().is_relative_to(ROOT):
            parser.error(f"{path} is not a file or folder of this checkout")
    files = [f.relative_to(ROOT) for path in options.files for f in files_under(path.resolve())]
    os.chdir(ROOT)
    c, python, shell = ([f for f in files if language(f) == x] for x in ("c", "python", "shell"))
    page = [file for file in files if file.is_relative_to(PAGE)]
    tools = environment("lint").python.parent

    if options.fix:
        run(tools, ["clang-format", "-i"], c)
        run(tools, ["ruff", "check", "--quiet", "--fix-only"], python)
        run(tools, ["ruff", "format", "--quiet"], python)
    passed = {
        "clang-format": run(tools, ["clang-format", "--dry-run", "--Werror"], c),
        "ruff check": run(tools, ["ruff", "check", "--quiet"], python),
        "ruff format": run(tools, ["ruff", "format", "--quiet", "--diff"], python),
        "mypy": run(tools, ["mypy", "--no-error-summary"], list(filter(is_typed, python))),
        "shellcheck": run(tools, ["shellcheck", "--external-sources"], shell),
        **(check_page(options.fix) if page else {}),
        "includes": layers.check(c),
        "clang-tidy": options.no_tidy or tidy.check(tools / "clang-tidy", options.stamps, c),
    }
    if failed := [name for name, ok in passed.items() if not ok]:
        print(f"lint: {', '.join(failed)} failed. --fix mends formatting.", file=sys.stderr)
        return 1
    print(f"lint: {len(c) + len(python) + len(shell) + len(page)} files are clean")
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except HarnessError as error:
        sys.exit(f"lint: {error}")

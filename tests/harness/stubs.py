"""Stand-ins for the NVIDIA libraries that a PyTorch build links, made from its import tables."""

import re
from collections import defaultdict
from pathlib import Path

from harness.cache import cached_folder, digest, run_tool
from harness.environments import Environment
from harness.paths import CACHE, ROOT, binutil

_HANDWRITTEN = ROOT / "tests" / "sim" / "stubs"
# MAGMA is not NVIDIA's, but needs far more of cuBLAS and cuSPARSE than PyTorch's tables list.
_STUBBED = re.compile(r"lib(cu(?!da\.|dart\.|rl)|nv(?!idia-ml)|nccl|magma)[\w-]*\.so[.\d]*")
_SUCCEEDING = ("libcublas", "libcublasLt", "libnvrtc", "libnvToolsExt")
# Libraries whose symbols carry no version, by how those symbols start.
_UNVERSIONED = {
    "cuFile": "libcufile",
    "cudss": "libcudss",
    "cusparseLt": "libcusparseLt",
    "magma": "libmagma",
    "nccl": "libnccl",
    "nvtx": "libnvToolsExt",
}
_PRELUDE = r"""
#include <stdio.h>
#define SUCCEED(name) __attribute__((weak)) long name(void) { return 0; }
#define REFUSE(name) __attribute__((weak)) long name(void) { \
  fputs("gpusim: " #name " is not simulated\n", stderr); return 1; }
"""

# For each soname, its functions and their symbol versions ("" for none).
Imports = dict[str, dict[str, str]]


def stubs_for(environment: Environment) -> Path:
    """Returns the folder of this environment's stubs, building them on first use."""
    prefix = environment.python.parents[1]
    key = digest([Path(__file__), *sorted(_HANDWRITTEN.glob("*.c")), prefix / ".made-from"])

    def build_all(folder: Path) -> None:
        (folder / "sources").mkdir(parents=True)
        for soname, functions in _imports(prefix).items():
            _build(folder, soname, functions)

    return cached_folder(CACHE / "stubs" / f"{environment.name}-{key}", key, build_all)


def _imports(prefix: Path) -> Imports:
    imports: Imports = defaultdict(dict)
    # Wheels also load libraries that nothing links, by path.
    for library in prefix.glob("lib/python3*/site-packages/nvidia/*/lib/*"):
        if _STUBBED.fullmatch(library.name):
            imports[library.name] = {}
    libraries = prefix.glob("lib/python3*/site-packages/torch/lib/*.so")
    for library in {library.resolve() for library in libraries}:
        _add_imports(library, imports)
    return imports


def _add_imports(library: Path, imports: Imports) -> None:
    headers = run_tool([binutil("objdump"), "--private-headers", library])
    needed = [name for name in re.findall(r"NEEDED\s+(\S+)", headers) if _STUBBED.fullmatch(name)]
    provider = {
        version: soname
        for soname, versions in re.findall(r"required from (\S+):\n((?:\s+0x.*\n)+)", headers)
        for version in re.findall(r"(\S+)\n", versions)
    }
    by_stem = {_stem(soname): soname for soname in needed}
    for soname in needed:
        imports.setdefault(soname, {})
    for symbol in run_tool([binutil("nm"), "-D", "--undefined-only", "-j", library]).split():
        name, _, version = symbol.partition("@")
        stem = next((stem for start, stem in _UNVERSIONED.items() if name.startswith(start)), "")
        source = provider.get(version) if version else by_stem.get(stem)
        if source in needed:
            imports[source][name] = version


def _stem(soname: str) -> str:
    return soname.partition(".")[0]


def _build(folder: Path, soname: str, functions: dict[str, str]) -> None:
    source, script = (folder / "sources" / f"{soname}.{suffix}" for suffix in ("c", "map"))
    macro = "SUCCEED" if _stem(soname) in _SUCCEEDING else "REFUSE"
    source.write_text(_PRELUDE + "".join(f"{macro}({name})\n" for name in functions))
    command: list[str | Path] = [binutil("gcc"), "-shared", "-fPIC", f"-Wl,-soname,{soname}"]
    if versions := set(functions.values()) - {""}:
        members = {v: "".join(f"{f}; " for f in functions if functions[f] == v) for v in versions}
        script.write_text("".join(f"{v} {{ {names}}};\n" for v, names in members.items()))
        command.append(f"-Wl,--version-script={script}")
    if (handwritten := _HANDWRITTEN / f"{_stem(soname)}.c").exists():
        command += [handwritten, f"-DSONAME_MAJOR={soname.split('.')[2]}"]
    run_tool([*command, source, "-o", folder / soname])

"""Packaging stops at work without a notice, and at a binary that would not run everywhere."""

import json
import re
import subprocess

import pytest

from harness.cache import run_tool
from harness.paths import ROOT, TOOLCHAIN, binutil
from packager import notices
from packager.project import PackagingError


@pytest.fixture(scope="module")
def toolchain():
    return notices.Toolchain.read(TOOLCHAIN)


@pytest.mark.parametrize("library", ["libcurl.so.4", "libfromnowhere.so.1"])
def test_a_bundled_library_needs_a_notice(toolchain, library):
    with pytest.raises(PackagingError, match=re.escape(f"for {library}")):
        notices.collect(toolchain, ["libdw.so.1", library], [])


@pytest.mark.parametrize("package", ["cli11", "zstd-static"])
def test_so_does_what_is_only_compiled_or_linked_in(toolchain, tmp_path, package):
    table = tmp_path / "notices.toml"
    table.write_text(notices.TABLE.read_text().replace(f'"{package}"]', '"another"]'))
    with pytest.raises(PackagingError, match=rf"notices.toml:\n  {package}, for \S+$"):
        notices.collect(toolchain, [], notices.build_inputs(toolchain), table)


def test_every_licence_text_is_used(toolchain):
    texts = {path.name for path in (ROOT / "packaging" / "licenses").iterdir()}
    assert notices.collect(toolchain, [], []).keys() == texts | {"LICENSE", "NOTICE"}


@pytest.mark.parametrize(
    ("flags", "fault"),
    [
        ([f"-Wl,-rpath,{ROOT}"], f"searches {ROOT}"),
        (["-Wl,--no-as-needed", "-lz"], "needs libz.so.1"),
        (["-DNEW", "./libc.so.6"], "needs GLIBC_2.34"),
    ],
    ids=["search path", "library", "version"],
)
def test_a_binary_that_leans_on_this_machine_is_refused(tmp_path, monkeypatch, flags, fault):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.c").write_text(
        "#ifdef NEW\nvoid f();\nvoid g() { f(); }\n#else\nvoid f() {}\n#endif"
    )
    (tmp_path / "versions").write_text("GLIBC_2.34 { f; };")
    compiler = [binutil("gcc"), "-shared", "-fPIC", "-nostdlib", f"-L{TOOLCHAIN}/lib", "a.c"]
    run_tool([*compiler, "-Wl,--version-script=versions,-soname,libc.so.6", "-o", "libc.so.6"])
    (tmp_path / "tree").mkdir()
    run_tool([*compiler, *flags, "-o", "tree/a.so"])
    # Only the toolchain's Python has auditwheel.
    code = "import pathlib, packager.portability as p; p.check(pathlib.Path('tree'))"
    variables = {"PYTHONPATH": str(ROOT / "packaging")}
    command = [TOOLCHAIN / "bin" / "python", "-Bc", code]
    complaint = subprocess.run(command, env=variables, capture_output=True, text=True).stderr
    assert "would not run on every machine" in complaint and f"a.so {fault}" in complaint


@pytest.mark.long
def test_plain_cmake_configures_without_the_tests_or_bundling(tmp_path):
    compilers = {"CC": str(binutil("gcc")), "CXX": str(binutil("g++"))}
    options = [f"-DCMAKE_PREFIX_PATH={TOOLCHAIN}", f"-DCMAKE_MAKE_PROGRAM={TOOLCHAIN}/bin/ninja"]
    run_tool([TOOLCHAIN / "bin/cmake", "-GNinja", "-S", ROOT, "-B", tmp_path, *options], compilers)
    sources = [
        each["file"] for each in json.loads((tmp_path / "compile_commands.json").read_text())
    ]
    assert str(ROOT / "launcher/main.cc") in sources
    assert not [source for source in sources if source.startswith(f"{ROOT}/tests/")]

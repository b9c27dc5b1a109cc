"""The library loads anywhere, and does nothing to a process that does not use the GPU."""

import re
import shutil

import pytest
from preload_jobs import gpu_user

from harness import HarnessError, Machine, debian
from harness.cache import run_tool
from harness.paths import ROOT, SHIM, binutil, built

GLIBC = {"libc.so.6", "libdl.so.2", "libpthread.so.0", "libm.so.6", "ld-linux-x86-64.so.2"}


def dynamic_section():
    return run_tool([binutil("readelf"), "--dynamic", built(SHIM)])


def test_needs_only_glibc():
    needed = set(re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic_section()))
    assert "libc.so.6" in needed
    assert needed <= GLIBC


def test_needs_nothing_newer_than_glibc_2_28():
    table = run_tool([binutil("readelf"), "--version-info", built(SHIM)])
    versions = re.findall(r"Name: (\S+)\s+Flags", table)
    assert versions
    for version in versions:
        assert re.fullmatch(r"GLIBC_[\d.]+", version)
        assert [int(part) for part in version.removeprefix("GLIBC_").split(".")] <= [2, 28]


def test_insists_on_nothing_that_musl_is_known_to_lack():
    # For machines where test_musl is skipped.
    symbols = run_tool([binutil("nm"), "-D", "--undefined-only", built(SHIM)])
    required = re.findall(r" U (\w+)", symbols)
    lacking = r"dladdr1|dlvsym|dlmopen|on_exit|backtrace.*|gnu_.*|_dl_.*|__register_atfork|.*_chk"
    assert "mmap" in required
    assert [name for name in required if re.fullmatch(lacking, name)] == []


def test_has_no_rpath():
    assert not re.search("RPATH|RUNPATH", dynamic_section())


def test_exports_exactly_its_list():
    listed = re.findall(r"^\s*(\w+);", (ROOT / "shim" / "exports.map").read_text(), re.MULTILINE)
    exported = run_tool([binutil("nm"), "-D", "--defined-only", "-j", built(SHIM)]).split()
    assert sorted(exported) == sorted(listed)


def assert_untouched(machine, command, status=0):
    """Returns what the command printed."""
    plain = machine.run(command, shim=False, status=status)
    before = set(machine.folder.rglob("*"))
    preloaded = machine.run(command, env={"VRAMSHIM_MAX_SIZE": "bad"}, status=status)
    assert (preloaded.stdout, preloaded.stderr) == (plain.stdout, plain.stderr)
    assert set(machine.folder.rglob("*")) == before
    return plain.stdout + plain.stderr


@pytest.fixture
def no_gpu(tmp_path):
    return Machine(tmp_path, gpu=None)


def test_bash(no_gpu):
    script = """
        echo $(echo a | tr a b); (exit 3); echo $?; missing-program; echo $?
        ls /proc/$$/task | wc -l; ls /proc/self/fd; grep -E '^Sig(Blk|Ign|Cgt)' /proc/self/status
        exec sh -c 'exit 5'
    """
    assert assert_untouched(no_gpu, ["bash", "-c", script], status=5).startswith("b\n3\n127\n1\n")


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_git(no_gpu):
    script = """
        set -e; export GIT_CONFIG_GLOBAL=/dev/null; unset GIT_DIR GIT_INDEX_FILE GIT_WORK_TREE
        git init -q -b main work; cd work; echo text > file; git add file
        git -c user.name=test -c user.email=test commit -qm first; git gc -q
        git -c 'alias.tree=!git ls-tree HEAD' tree; git status --short; cd ..; rm -rf work
    """
    assert "file" in assert_untouched(no_gpu, ["sh", "-c", script])


def compile_c(folder, source, *flags):
    (folder / "program.c").write_text(source)
    run_tool([binutil("gcc"), folder / "program.c", "-o", folder / "program", *flags])
    return folder / "program"


def test_address_sanitizer(no_gpu):
    source = """
        #include <stdio.h>
        #include <stdlib.h>
        int main(int count, char**) { volatile char* p = malloc(1); p[count - 1] = 0;
                                      free((void*)p); return puts("done") < 0; }
    """
    program = compile_c(no_gpu.folder, source, "-fsanitize=address")
    assert assert_untouched(no_gpu, [program]) == "done\n"
    assert "heap-buffer-overflow" in no_gpu.run([program, "past the end"], status=1).stderr


def test_musl(no_gpu):
    name = "ld-musl-x86_64.so.1"
    try:
        loader = shutil.which(name) or next(debian.unpacked("musl", ["musl"]).rglob(name))
    except HarnessError as error:
        pytest.skip(f"needs musl's loader, {name}, on PATH: {error}")
    source = """
        int puts(const char*), fflush(void*), execl(const char*, const char*, ...);
        void* dlsym(void*, const char*);
        void _exit(int);
        __attribute__((force_align_arg_pointer)) void _start(void) {
          if (dlsym(0, "puts") == puts && execl("/none", "none", (char*)0) == -1) puts("musl");
          fflush(0);
          _exit(4);
        }
    """
    flags = ["-nostdlib", "-fPIE", "-pie", loader, f"-Wl,--dynamic-linker={loader}"]
    assert assert_untouched(no_gpu, [compile_c(no_gpu.folder, source, *flags)], 4) == "musl\n"


def test_a_program_that_only_looks_for_a_gpu(machine):
    assert_untouched(machine, gpu_user("init fork end vfork=/bin/true exit=2"), status=2)


def test_pytorch_that_only_looks_for_a_gpu(torch_machine):
    script = """
        import glob, torch
        print(torch.cuda.is_available(), torch.cuda.device_count() > 0, torch.ones(2).sum())
        threads = [open(path).read() for path in glob.glob("/proc/self/task/*/comm")]
        print([name for name in threads if "vramshim" in name])
    """
    command = torch_machine.python_command(script)
    assert "True True tensor(2.)\n[]\n" in assert_untouched(torch_machine, command)

"""Both follow --help, and real shells and a real formatter accept them."""

import os
import re
import shlex
import shutil
import subprocess

import pytest
from packaging_jobs import SYSTEM_PATH, conda_environment

from harness.cache import run_tool
from harness.paths import INSTALL, built
from packager import commands, completions, manual
from packager.project import PROGRAMS


@pytest.fixture(scope="module")
def programs():
    return [commands.describe(built(INSTALL / "bin" / name)) for name in PROGRAMS]


@pytest.fixture(scope="module")
def share(programs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("generated")
    files = manual.pages(*programs)
    for program in programs:
        files |= completions.scripts(program)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder / "share"


def options_in_help(*words):
    text = run_tool([INSTALL / "bin" / words[0], *words[1:], "--help"])
    return set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", text, re.MULTILINE))


def every_command():
    overview = run_tool([built(INSTALL / "bin" / "vramshim-report"), "--help"])
    verbs = re.findall(r"^  ([a-z]+) ", overview, re.MULTILINE)
    assert len(verbs) >= 18
    return [("vramshim-run",), *(("vramshim-report", verb) for verb in verbs)]


def test_the_pages_format_cleanly_and_have_every_option(share):
    if not shutil.which("groff"):
        pytest.skip("needs groff")

    def formatted(page):
        command = ["groff", "-man", "-ww", "-Tascii", "-P-cbou", share / "man" / page]
        result = subprocess.run(command, capture_output=True, text=True, check=True)
        assert result.stderr == ""
        return result.stdout

    for words in every_command():
        page = formatted(f"man1/{'-'.join(words)}.1")
        assert options_in_help(*words) <= set(re.findall(r"--[\w-]+", page))
    assert "vramshim-report-whatif(1)" in formatted("man1/vramshim-report.1")
    assert re.search(r"VRAMSHIM_MAX_SIZE=SIZE\s+Disk.*256M", formatted("man7/vramshim.7"))


def test_json_goes_only_with_help(machine):
    run = machine.run([INSTALL / "bin" / "vramshim-run", "--json", "true"], shim=False, status=1)
    assert "only with --help" in run.stderr


def run_shell(command, folder, **variables):
    variables |= {"PATH": f"{INSTALL}/bin:{SYSTEM_PATH}", "HOME": str(folder), "TERM": "dumb"}
    result = subprocess.run(
        command, cwd=folder, env=variables, capture_output=True, text=True, timeout=300
    )
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def offered_by_bash(share, folder, lines):
    script = "".join(f"source {path}\n" for path in share.glob("bash-completion/*/*"))
    for line in lines:
        words = re.findall(r"[=:]|[^ =:]+|(?<= )$", line)
        script += f"COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}\n"
        script += f"$(complete -p {words[0]} | cut -d' ' -f3); echo \"${{COMPREPLY[*]}}\"\n"
    return [line.split() for line in run_shell(["bash", "-c", script], folder).splitlines()]


def offered_by_fish(share, folder, lines):
    script = f"set fish_complete_path {share}/fish/vendor_completions.d\n"
    script += "".join(f"echo (complete -C '{line}' | cut -f1)\n" for line in lines)
    printed = run_shell([conda_environment("shells") / "bin" / "fish", "-Nc", script], folder)
    return [line.split() for line in printed.splitlines()]


# zsh completes only at a terminal. The inner shell writes what each Tab offers to a file.
ZSH = r"""
zmodload zsh/zpty
zpty inner $ZSH_ARGZERO -fi
zpty -w inner 'source setup.zsh; print READY$?'
zpty -r inner ignored '*READY0*'
for line in "$@"; do
  zpty -wn inner "$line"$'\t'
  zpty -r inner ignored '*OFFERED*'
done
zpty -d inner
"""
ZSH_SETUP = r"""
fpath=(SHARE/zsh/site-functions $fpath)
autoload -U compinit; compinit -uD
compadd() {
  local -a found
  if [[ ${@[1,(i)(-|--)]} != *-[OAD]\ * ]]; then
    builtin compadd -O found "$@"
    offered+=($found)
  fi
  builtin compadd "$@"
}
offer() { offered=(); zle complete-word; print -r -- $offered >>.offered; BUFFER=; print OFFERED }
zle -N offer
bindkey '^I' offer
"""


def offered_by_zsh(share, folder, lines):
    zsh = conda_environment("shells") / "bin" / "zsh"
    (folder / ".setup.zsh").write_text(ZSH_SETUP.replace("SHARE", str(share)))
    script = ZSH.replace("$ZSH_ARGZERO", str(zsh)).replace("setup.zsh", ".setup.zsh")
    run_shell([zsh, "-fc", script, "zsh", *lines], folder)
    return [line.split() for line in (folder / ".offered").read_text().splitlines()]


EXPECTED = {
    "vramshim-report wh": {"whatif"},
    "vramshim-report run": {"runs", "run.vseg"},
    "vramshim-report --user-c": {"--user-code"},
    "vramshim-report top --by l": {"line", "library"},
    "vramshim-report top --by=st": {"stack"},
    "vramshim-report top --at p": {"peak"},
    "vramshim-report top --at oom:2 run.": {"run.vseg"},
    "vramshim-report top --pid run": set(),
    "vramshim-report top --symbols run": {"runs"},
    "vramshim-report export -f torch": {"torch-snapshot"},
    "vramshim-report export -o run.": {"run.vseg"},
    "vramshim-report prune run": {"runs"},
    "vramshim-report doctor run": set(),
    "vramshim-run --stacks p": {"python"},
    "vramshim-run --print-env a": {"apptainer"},
    "vramshim-run --dir run": {"runs"},
    "vramshim-run --dir runs --quiet vramshim-rep": {"vramshim-report"},
    "vramshim-run --quiet -- vramshim-rep": {"vramshim-report"},
    "vramshim-run -- ./job run.": {"run.vseg"},
    "vramshim-run ./job --stac": set(),
}


@pytest.mark.parametrize(
    "shell",
    [
        offered_by_bash,
        pytest.param(offered_by_fish, marks=pytest.mark.long),
        pytest.param(offered_by_zsh, marks=pytest.mark.long),
    ],
)
def test_what_a_shell_offers(share, tmp_path, shell):
    (tmp_path / "runs").mkdir()
    (tmp_path / "run.vseg").touch()
    expected = EXPECTED | {f"{' '.join(w)} --": options_in_help(*w) for w in every_command()}
    found = {}
    for line, offered in zip(expected, shell(share, tmp_path, list(expected)), strict=True):
        begun = re.split("[ =]", line)[-1]
        words = (word.rpartition("=")[2].rstrip(os.sep) for word in offered)
        found[line] = {word for word in words if word.startswith(begun)}  # fish guesses too.
    assert found == expected

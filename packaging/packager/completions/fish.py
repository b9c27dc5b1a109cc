"""For fish 3 and later."""

from __future__ import annotations

from packager.commands import Completes, Option, Program

_VALUES = {
    Completes.NOTHING: "-x",
    Completes.FILES: "-rF",
    Completes.FOLDERS: "-xa '(__fish_complete_directories)'",
    Completes.PROGRAMS: "-xa '(__fish_complete_command)'",
}

# Prints the words from the command on, and fails while there are only options.
_FIND_COMMAND = """function __vramshim_run_command
    set -l words (commandline -opc)[2..-1]
    while set -q words[1]
        if test "$words[1]" = --
            string join -- \\n $words[2..-1]
            return 0
        else if not string match -q -- '-*' $words[1]
            string join -- \\n $words
            return 0
        else if contains -- $words[1] {with_values}
            set -e words[1]
        end
        set -e words[1]
    end
    return 1
end
function __vramshim_run_complete
    set -l words (string escape -- (__vramshim_run_command)) (commandline -ct)
    complete -C " $words"
end
"""


def _quote(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def _option(option: Option) -> str:
    words = [f"-l {option.name.removeprefix('--')}"]
    if option.letter:
        words.append(f"-s {option.letter}")
    if option.choices:
        words.append(f"-xa {_quote(' '.join(option.choices))}")
    elif option.value:
        words.append(_VALUES[option.completes])
    return " ".join([*words, f"-d {_quote(option.help)}"])


def script(program: Program) -> str:
    lines = ["# Made by vramshim's scripts/package."]

    def add(condition: str, rest: str) -> None:
        lines.append(f"complete -c {program.name} -n {_quote(condition)} {rest}")

    if not program.verbs:
        with_values = " ".join(option.name for option in program.options if option.value)
        lines.append(_FIND_COMMAND.format(with_values=with_values))
        add("true", "-fa '(__vramshim_run_complete)'")
        for option in program.options:
            add("not __vramshim_run_command >/dev/null", _option(option))
    others = " ".join(verb.name for verb in program.verbs[1:])
    for verb in program.verbs:
        add("__fish_use_subcommand", f"-a {verb.name} -d {_quote(verb.summary)}")
        chosen = f"__fish_seen_subcommand_from {verb.name}"
        if verb is program.verbs[0]:
            chosen = f"not __fish_seen_subcommand_from {others}"
        for option in verb.options:
            add(chosen, _option(option))
        if verb.completes is not Completes.FILES:
            add(chosen, _VALUES[verb.completes])
    return "\n".join(lines) + "\n"

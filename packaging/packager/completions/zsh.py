"""For zsh's completion system, which finds it on `fpath`."""

from __future__ import annotations

import re
from shlex import quote

from packager.commands import Completes, Option, Program, Verb

_ACTIONS = {
    Completes.NOTHING: " ",
    Completes.FILES: "_files",
    Completes.FOLDERS: "_files -/",
    Completes.PROGRAMS: "_command_names -e",
}


def _escape(text: str) -> str:
    return re.sub(r"[][:\\]", r"\\\g<0>", text)


def _specifications(options: list[Option]) -> list[str]:
    found = []
    for option in options:
        action = f"({' '.join(option.choices)})" if option.choices else _ACTIONS[option.completes]
        value = f":{_escape(option.value)}:{action}" if option.value else ""
        for name in option.names:
            joint = ("=" if name == option.name else "+") if option.value else ""
            found.append(f"*{name}{joint}[{_escape(option.help)}]{value}")
    return found


def _arguments(flags: str, specifications: list[str]) -> str:
    return " \\\n      ".join([f"_arguments {flags}", *map(quote, specifications)])


def _verb_case(verb: Verb) -> str:
    operands = [f"*:path:{_ACTIONS[verb.completes]}"] if verb.operands else []
    arguments = _arguments("-S :", _specifications(verb.options) + operands)
    return f"  {verb.name})\n    shift words; (( CURRENT-- ))\n    {arguments} ;;\n"


def script(program: Program) -> str:
    head = f"#compdef {program.name}\n# Made by vramshim's scripts/package.\n\n"
    if not program.verbs:
        command = ["(-)1:command:_command_names -e", "*::argument:_normal"]
        return head + _arguments("-S :", _specifications(program.options) + command) + "\n"
    verbs = "".join(f"  {quote(f'{verb.name}:{verb.summary}')}\n" for verb in program.verbs)
    operands = ["1:verb or path:{_describe verb verbs; _files}", "*:path:_files"]
    default = _arguments("-S :", _specifications(program.verbs[0].options) + operands)
    return (
        f"{head}local -a verbs=(\n{verbs})\nlocal verb\n(( CURRENT > 2 )) && verb=$words[2]\n"
        f"case $verb in\n{''.join(map(_verb_case, program.verbs))}  *)\n    {default} ;;\nesac\n"
    )

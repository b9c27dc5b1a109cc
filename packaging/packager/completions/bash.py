"""For bash 4.2 and later, with or without the package bash-completion."""

from __future__ import annotations

from shlex import quote
from string import Template

from packager.commands import Completes, Option, Program

_KINDS = {
    Completes.NOTHING: "none",
    Completes.FILES: "file",
    Completes.FOLDERS: "directory",
    Completes.PROGRAMS: "command",
}

# bash splits words at "=" and ":", so a value can span several of them.
_SCRIPT = Template(r"""# Made by vramshim's scripts/package.

# Sets `options` and `operand` for the verb $$1.
${function}_verb() {
  case $$1 in
${verb_cases}
  esac
}

# Sets `kind` and `choices` for the option $$2 of the verb $$1. Fails if it takes no value.
${function}_value() {
  choices=
  case $$1,$$2 in
${value_cases}
    *) return 1 ;;
  esac
}

${function}() {
  local verbs=${verbs} verb=${default} may_be_verb=1 options operand kind choices
  local at word pending= only_operands= current=$${COMP_WORDS[COMP_CWORD]}
  for ((at = 1; at < COMP_CWORD; at++)); do
    word=$${COMP_WORDS[at]}
    if [[ $$word == [=:] ]]; then
      pending=$${pending:-unknown}
    elif [[ $$pending ]]; then
      pending=
    elif [[ $$word == -- ]]; then
      only_operands=1 may_be_verb=
    elif [[ $$word == -* && ! $$only_operands ]]; then
      ${function}_value "$$verb" "$$word" && pending=$$word
    elif [[ ! $$verbs ]]; then
      break
    else
      [[ $$may_be_verb && " $$verbs " == *" $$word "* ]] && verb=$$word
      may_be_verb=
    fi
  done
  ${function}_verb "$$verb"
  [[ $$current == = ]] && current=
  kind=$$operand choices=
  if ((at < COMP_CWORD)); then
    declare -F _command_offset >/dev/null && _command_offset "$$at" && return
    kind=file
  elif [[ $$pending ]]; then
    ${function}_value "$$verb" "$$pending" || kind=none
  elif [[ $$current == -* && ! $$only_operands ]]; then
    kind=none choices=$$options
  else
    choices=$${may_be_verb:+$$verbs}
  fi
  mapfile -t COMPREPLY < <(
    compgen -W "$$choices" -- "$$current"
    [[ $$kind == none ]] || compgen -A "$$kind" -- "$$current"
  )
  [[ $$kind == none ]] || compopt -o filenames 2>/dev/null
  return 0
}

complete -F ${function} ${name}
""")


def script(program: Program) -> str:
    verbs: list[tuple[str, list[Option], Completes]] = [
        (verb.name, verb.options, verb.completes) for verb in program.verbs
    ] or [("run", program.options, Completes.PROGRAMS)]
    verb_cases, value_cases = [], []
    for verb, options, operand in verbs:
        names = quote(" ".join(option.name for option in options))
        verb_cases.append(f"    {verb}) options={names} operand={_KINDS[operand]} ;;")
        for option in options:
            if option.value:
                pattern = " | ".join(f"{verb},{name}" for name in option.names)
                choices = f" choices={quote(' '.join(option.choices))}" if option.choices else ""
                value_cases.append(f"    {pattern}) kind={_KINDS[option.completes]}{choices} ;;")
    return _SCRIPT.substitute(
        name=program.name,
        function=f"_{program.name.replace('-', '_')}",
        verbs=quote(" ".join(verb.name for verb in program.verbs)),
        default=verbs[0][0],
        verb_cases="\n".join(verb_cases),
        value_cases="\n".join(value_cases),
    )

"""Shell completions, from the programs' own option tables."""

from packager.commands import Program
from packager.completions import bash, fish, zsh


def scripts(program: Program) -> dict[str, str]:
    """By their paths in the installed tree."""
    return {
        f"share/bash-completion/completions/{program.name}": bash.script(program),
        f"share/zsh/site-functions/_{program.name}": zsh.script(program),
        f"share/fish/vendor_completions.d/{program.name}.fish": fish.script(program),
    }

"""Keeps secrets from the jobs, and names out of the results."""

from __future__ import annotations

import functools
import os
import pwd
import re
import socket

_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASS|CREDENTIAL|AUTH|COOKIE|KEY|_PROXY$", re.IGNORECASE)
_SHORTEST_SECRET = 8
_CREDENTIALS_IN_URL = re.compile(r"(?<=://)[^/\s@]+@")
# Not after a letter or "=", where four numbers are a version.
_ADDRESS = re.compile(r"(?<![\w.=-])(?!127\.)(\d{1,3}\.){3}\d{1,3}(?![\w.])")


def is_secret(variable: str) -> bool:
    return _SECRET_NAME.search(variable) is not None


@functools.cache
def _replacements() -> list[tuple[re.Pattern[str], str]]:
    secrets = {value for name, value in os.environ.items() if is_secret(name)}
    homes = {os.environ.get("HOME", "")}
    users = {os.environ.get(name, "") for name in ("USER", "LOGNAME")}
    try:
        account = pwd.getpwuid(os.getuid())
        homes.add(account.pw_dir)
        users.add(account.pw_name)
    except KeyError:
        pass
    host = socket.gethostname()
    rules = []
    for texts, shortest, edge, replacement in (
        (secrets, _SHORTEST_SECRET, "{}", "***"),
        (homes, 2, r"(?<![\w.-]){}(?![\w.-])", "~"),
        ({host, host.partition(".")[0]}, 1, "(?<![a-zA-Z0-9]){}(?![a-zA-Z0-9])", "HOST"),
        (users - {"root"}, 1, "(?<![a-zA-Z0-9]){}(?![a-zA-Z0-9])", "USER"),
    ):
        for text in sorted((each for each in texts if len(each) >= shortest), key=len)[::-1]:
            rules.append((re.compile(edge.format(re.escape(text))), replacement))
    return [*rules, (_CREDENTIALS_IN_URL, "***@"), (_ADDRESS, "ADDRESS")]


def scrub(text: str) -> str:
    for pattern, replacement in _replacements():
        text = pattern.sub(replacement, text)
    return text


def scrub_data(value: object) -> object:
    """For what becomes JSON, whose keys and numbers must stay as they are."""
    if isinstance(value, dict):
        return {str(key): scrub_data(each) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return [scrub_data(each) for each in value]
    return scrub(value) if isinstance(value, str) else value

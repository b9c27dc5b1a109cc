"""Runs a command in namespaces of its own, as a container or another machine would."""

import subprocess

import pytest

UNSHARE = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--mount-proc"]


def contained(command, replacing=None):
    """`replacing` is a pair: a file, and the path at which the command is to see it."""
    if subprocess.run([*UNSHARE, "true"], capture_output=True, check=False).returncode != 0:
        pytest.skip("this machine allows no PID namespace")
    if replacing is None:
        return [*UNSHARE, *command]
    script = 'mount --bind "$1" "$2" && shift 2 && exec "$@"'
    return [*UNSHARE, "sh", "-c", script, "sh", *replacing, *command]

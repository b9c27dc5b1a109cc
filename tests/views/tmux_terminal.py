"""A terminal to type into and read, on a tmux server of its own."""

import shlex
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from harness import environment
from harness.paths import REPORT, built

TIMEOUT_SECONDS = 120
# The shell leaves the terminal's modes alone, so what it sees is what the program left.
SCRIPT = """
set -m
trap : INT
stty -g > modes.before
echo before
sh -c 'echo $$ > pid; exec "$@"' sh {command}
status=$?
while stty -g > modes.after; echo "status $status."; read -r _; do fg; status=$?; done
"""


def eventually(test):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not test():
        if time.monotonic() > deadline:
            return False
    return True


class Terminal:
    def __init__(self, machine):
        self._machine = machine
        self._tmux = environment("tmux").python.with_name("tmux")
        # A socket's path must be short.
        self._sockets = Path(tempfile.mkdtemp(prefix="tmux"))

    def tmux(self, *words, check=True):
        command = [self._tmux, "-u", "-f", "/dev/null", "-S", self._sockets / "s", *map(str, words)]
        env = self._machine.variables(shim=False, env={"LC_ALL": "C.UTF-8", "SHELL": "/bin/sh"})
        env.pop("TMUX", None)
        return subprocess.run(
            command, env=env, cwd=self._machine.folder, capture_output=True, check=check
        ).stdout.decode()

    def start(self, *arguments, size=(80, 24), **variables):
        settings = {"TERM": "xterm-256color", "COLORTERM": "", "NO_COLOR": "", **variables}
        words = [
            "env",
            *(f"{k}={v}" for k, v in settings.items()),
            built(REPORT),
            "tui",
            *arguments,
        ]
        script = self._machine.folder / "session.sh"
        script.write_text(SCRIPT.format(command=shlex.join(map(str, words))))
        options = ["set", "-g", "status", "off", ";"]
        self.tmux(*options, "new-session", "-d", "-x", size[0], "-y", size[1], "sh", script.name)
        return self

    def close(self):
        self.tmux("kill-server", check=False)
        shutil.rmtree(self._sockets)

    @property
    def pid(self):
        return int((self._machine.folder / "pid").read_text())

    def press(self, *keys):
        self.tmux("send-keys", *keys)
        return self

    def screen(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def shows(self, *texts, without=()):
        """Waits until it does, and returns the screen."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while True:
            screen = self.screen()
            if all(t in screen for t in texts) and not any(t in screen for t in without):
                return screen
            assert time.monotonic() < deadline, f"never {texts} without {without}:\n{screen}"
            time.sleep(0.02)

    def is_restored(self):
        folder = self._machine.folder
        flags = self.tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{wrap_flag}").split()
        same_modes = (folder / "modes.before").read_text() == (folder / "modes.after").read_text()
        return same_modes and flags == ["0", "1", "1"] and self.screen().startswith("before")

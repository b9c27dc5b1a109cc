"""Runs `serve`, and a process that records for as long as a test feeds it."""

import json
import subprocess
from contextlib import contextmanager

from harness import finish
from harness.paths import CMAKE_BUILD, REPORT, built


@contextmanager
def serve(machine, *words, env=None):
    """Yields what it announces, with its process. It must then end cleanly on SIGTERM."""
    options = words if env else (*words, "--no-browser")
    command = [built(REPORT), "serve", "--json", "--port", "0", *options]
    process = machine.start(command, shim=False, env=env)
    try:
        line = process.stdout.readline()
        assert line, process.stderr.read()
        yield {**json.loads(line), "process": process}
    finally:
        process.terminate()
        finish(process)


@contextmanager
def live_job(root):
    """Yields a function that has it perform one action of scripted_writer.cc."""
    writer = built(CMAKE_BUILD / "tests" / "reader" / "scripted_writer")
    with subprocess.Popen([writer, root, "live"], stdin=subprocess.PIPE, text=True) as process:
        yield lambda *words: print(*words, sep="\t", file=process.stdin, flush=True)

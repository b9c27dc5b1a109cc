"""Runs scripts as `python SCRIPT ARGUMENTS` would, but forked from one import of PyTorch.

The argument names a file with a JSON list of {"script", "arguments", "variables", "log", "guise"}.
"""

import ast
import ctypes
import gc
import importlib
import json
import os
import runpy
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

GUISES = {
    "function": "def main(): pass\nmain()",
    "constructor": "class Main:\n def __init__(self): pass\nMain()",
    "thread": "def main(): pass\nwith Pool(1) as pool: pool.submit(main).result()",
}


def run_in_guise(script, guise):
    """The script becomes the body of that function, and keeps its line numbers."""
    tree = ast.parse(GUISES[guise])
    function = next(node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
    function.body = ast.parse(Path(script).read_text()).body
    exec(compile(tree, script, "exec"), {"__name__": "__main__", "Pool": ThreadPoolExecutor})


def run(job):
    os.environ.update(job["variables"])
    os.dup2(os.open(job["log"], os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
    sys.argv = [job["script"], *job["arguments"]]
    sys.path.insert(0, os.path.dirname(job["script"]))
    try:
        if job.get("guise"):
            run_in_guise(job["script"], job["guise"])
        else:
            runpy.run_path(job["script"], run_name="__main__")
    except Exception:
        traceback.print_exc()
        return 1
    return 0


if __name__ == "__main__":
    importlib.import_module("torch._dynamo")  # Or the first optimizer would, in every child.
    gc.freeze()
    for each in json.loads(Path(sys.argv[1]).read_text()):
        if os.fork() == 0:
            status = run(each)
            sys.stderr.flush()
            ctypes.CDLL(None)._exit(status)
        os.wait()

"""Prints whether each MODULE.THING or MODULE.THING:ARGUMENT exists, or null without its package."""

import importlib.util
import inspect
import json
import pkgutil
import sys


def exists(name):
    path, _, argument = name.partition(":")
    if importlib.util.find_spec(path.split(".")[0]) is None:
        return None
    owner, _, last = path.rpartition(".")
    try:
        thing = pkgutil.resolve_name(path)
    except (AttributeError, ImportError):
        # Some classes of settings give them to their instances alone.
        kind = pkgutil.resolve_name(owner)
        return inspect.isclass(kind) and hasattr(kind(), last)
    return not argument or argument in inspect.signature(thing).parameters


print(json.dumps({name: exists(name) for name in json.loads(sys.argv[1])}))

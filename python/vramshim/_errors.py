"""What this package raises."""

import importlib
from typing import Any


class Error(Exception):
    """Something could not be read, measured or sent. The message says why, and what to do."""

    __module__ = "vramshim"


def import_extra(name: str) -> Any:
    """Each extra is named after the one package that it needs."""
    try:
        module = importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
        module = None
    # W&B keeps its runs in ./wandb, which Python would take for the package.
    if getattr(module, "__file__", None) is None:
        raise ImportError(f"this needs {name}: pip install 'vramshim[{name}]'", name=name)
    return module

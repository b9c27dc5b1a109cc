"""The version, which is written only in CMakeLists.txt."""

import functools
from importlib import metadata

from vramshim import _reader
from vramshim._errors import Error


@functools.cache
def find_version() -> str:
    """The wheel's, or in a checkout the reader's."""
    try:
        return metadata.version("vramshim")
    except metadata.PackageNotFoundError:
        pass
    try:
        return _reader.run("--version", [], {}).split()[1]
    except Error:
        return "0+unknown"
